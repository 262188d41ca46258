export { runDemo } from './demo/demo.js';
export type { DemoHost } from './demo/demo.js';
export { scriptOf } from './model/script.js';
export type { Reply, Script } from './model/script.js';
export { ScriptedModel } from './model/scripted-model.js';
export type { ModelRequest } from './model/wire-format.js';
export { Sandbox } from './sandbox/sandbox.js';
export type { SandboxOptions } from './sandbox/sandbox.js';
