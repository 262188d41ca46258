import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { configLayerPaths, CrewError } from '@crewd/protocol';
import type { ConfigLayer } from '@crewd/protocol';
import type { Invocation } from '../../core/commands/invocation.js';
import { print, printJson, tell, warn, write } from '../../core/commands/output.js';
import { configSchema, defaultConfig, effectiveConfig } from '../../core/config/documents.js';
import { readLayer, requireUsable } from '../../core/config/layer-file.js';
import { loadSettings } from '../../core/config/settings.js';
import { isProjectLayer, recordTrust, untrustedSettings } from '../../core/config/trust.js';
import { detectCommands } from './detect.js';
import type { Detected } from './detect.js';

const SCHEMA_FILE = 'crew-config.schema.json';

function withProposals(layer: ConfigLayer, { checks: [check], steps: [step] }: Detected): ConfigLayer {
  const prepare = step ? [{ name: 'install', command: step.command, exclude: step.exclude }] : [];
  return {
    ...layer,
    workspace: { ...layer.workspace, prepare },
    verify: { ...layer.verify, command: check?.command ?? null },
  };
}

function tellProposals({ checks, steps, warnings }: Detected, isTrusted: boolean): void {
  warn(warnings);
  if (checks.length + steps.length === 0) return tell('Found no command that tests or prepares this project.');
  for (const [key, candidates] of Object.entries({ 'verify.command': checks, 'workspace.prepare': steps })) {
    const [proposal, ...others] = candidates.map(({ command, file }) => `${command} (from ${file})`);
    tell(proposal ? `Proposed ${key}: ${proposal}` : `Found nothing for ${key}.`);
    for (const other of others) tell(`  also found: ${other}`, 'dim');
  }
  if (isTrusted) return tell('Nothing was run. You have already trusted these values.');
  tell('Nothing was run. Read the file, then allow its commands with `crewd config trust`.');
  if (checks.length > 0)
    tell('Until then, merges are refused as unverified, unless your own config has a verify.command that passes.');
}

export function init(invocation: Invocation): void {
  const layers = configLayerPaths(process.env, invocation.paths.repository);
  if (invocation.has('--global') && !process.env.HOME)
    throw new CrewError('HOME is not set', 'Set it, or leave --global out.');
  const file = invocation.has('--global') ? layers[0]! : layers.at(-1)!;
  if (existsSync(file) && !invocation.has('--force'))
    throw new CrewError(`${file} already exists, and was left untouched`, 'Pass --force to replace it.');
  mkdirSync(dirname(file), { recursive: true });
  const schemaFile = join(dirname(file), SCHEMA_FILE);
  // Removes the old files first. In a cloned repository they may be symlinks, which must not be written through.
  for (const old of invocation.has('--global') ? [schemaFile] : [schemaFile, file]) rmSync(old, { force: true });
  writeFileSync(schemaFile, configSchema());
  const detected = invocation.has('--global') ? undefined : detectCommands(invocation.paths.repository);
  const layer = detected ? withProposals(defaultConfig(), detected) : defaultConfig();
  writeFileSync(file, `${JSON.stringify({ $schema: `./${SCHEMA_FILE}`, ...layer }, null, 2)}\n`);
  print(file);
  tell(
    'Each key in it now overrides the layers below, and no longer follows the defaults. Delete those that you do not change.',
    'dim',
  );
  if (detected) tellProposals(detected, untrustedSettings(invocation.paths, file, readLayer(file)).length === 0);
}

export function show(invocation: Invocation): void {
  const chosen = ['--defaults', '--schema', '--effective'].filter((flag) => invocation.has(flag));
  if (chosen.length > 1) throw invocation.misuse(`give one of ${chosen.join(' and ')}`);
  if (chosen[0] === '--schema') return write(configSchema());
  if (chosen[0] === '--defaults') return printJson(defaultConfig());
  const { paths } = invocation;
  const settings = loadSettings(paths, configLayerPaths(process.env, paths.repository), 'show');
  warn(settings.warnings);
  return printJson(effectiveConfig(settings));
}

export function listLayers({ paths }: Invocation): void {
  for (const file of configLayerPaths(process.env, paths.repository))
    print(`${file} (${existsSync(file) ? 'exists' : 'absent'})`);
}

export function trust(invocation: Invocation): void {
  const { paths } = invocation;
  const named = invocation.list('--config').map((file) => resolve(file));
  const layers = named.length > 0 ? named : configLayerPaths(process.env, paths.repository);
  const files = layers.filter((file) => existsSync(file) && isProjectLayer(paths, file));
  if (files.length === 0) {
    const cause = `there is no config file to trust inside ${paths.repository}`;
    throw new CrewError(cause, "The project's is .omp/crew.json. A file outside the repository needs no trust.");
  }
  for (const file of files) {
    const layer = readLayer(file);
    requireUsable(file, layer);
    const lines = recordTrust(paths, file, layer).map(({ path, value }) => `  ${path} = ${JSON.stringify(value)}`);
    print(lines.length > 0 ? `trusted in ${file}:\n${lines.join('\n')}` : `nothing in ${file} needs trust`);
  }
}
