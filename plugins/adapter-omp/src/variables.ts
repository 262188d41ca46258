// Which of the caller's variables omp needs to reach its providers.
import { resolve } from 'node:path';
import type { LaunchRequest, SetupRequest } from '@crewd/protocol/plugin';

/** Every variable with one of these prefixes is the provider's own. */
const PROVIDERS = `
  ANTHROPIC OPENAI AZURE_OPENAI GEMINI OPENROUTER XAI GROQ MISTRAL DEEPSEEK CEREBRAS OLLAMA
  AIAND FUGU KIMI LITELLM LLAMA_CPP LM_STUDIO MINIMAX MOONSHOT QWEN SAKANA SILICONFLOW XIAOMI`;
/** These have only NAME_API_KEY. The last row is of search services. */
const KEYS = `
  ABLITERATION AIMLAPI AI_GATEWAY ALIBABA_CODING_PLAN ALIBABA_TOKEN_PLAN BAILIAN_TOKEN_PLAN BASETEN CHARM_HYPER CLINE
  CLOUDFLARE_AI_GATEWAY COMMANDCODE COMMAND_CODE COREWEAVE CURSOR DEEPINFRA DEVIN FIREPASS FIREWORKS GMI HYPER KILO META
  NANO_GPT NOVITA NVIDIA OPENCODE QIANFAN SYNTHETIC TOGETHER UMANS_AI_CODING_PLAN VENICE VERCEL_AI_GATEWAY VLLM
  WAFER_SERVERLESS YOLO_AUTO ZAI ZENMUX ZHIPU
  BRAVE EXA FIRECRAWL JINA KAGI PARALLEL PERPLEXITY TAVILY TINYFISH`;
/** These open more than a model, so they are passed only for a provider that the user has chosen. */
const BY_PROVIDER: [provider: RegExp, variables: string[]][] = [
  [/\b(amazon-bedrock|bedrock-mantle)\//, ['AWS_*']],
  [/\bgoogle-vertex\//, ['GOOGLE_*', 'GCLOUD_*', 'GCP_*', 'CLOUDSDK_*', 'VERTEX_*']],
  [/\bhuggingface\//, ['HF_TOKEN', 'HUGGINGFACE_HUB_TOKEN']],
  [/\bgitlab-duo[\w-]*\//, ['GITLAB_TOKEN']],
];

const wordsOf = (text: string): string[] => text.trim().split(/\s+/);

export const VARIABLES: string[] = [
  ...['OMP', 'PI', 'BUN', ...wordsOf(PROVIDERS)].map((prefix) => `${prefix}_*`),
  ...wordsOf(KEYS).map((name) => `${name}_API_KEY`),
  'COPILOT_GITHUB_TOKEN',
  'CURSOR_ACCESS_TOKEN',
];

/** The user's own: a project's files can ask for no variable. */
export function settingsFiles({ env, workspace }: Omit<SetupRequest, 'settings'>): [config: string, models: string] {
  const directory = env.PI_CODING_AGENT_DIR || `${env.HOME}/${env.PI_CONFIG_DIR || '.omp'}/agent`;
  return [resolve(workspace, directory, 'config.yml'), resolve(workspace, directory, 'models.yml')];
}

export function variablesFor(request: LaunchRequest): string[] {
  const [config, models] = settingsFiles(request).map((file) => request.settings[file]);
  const chosen = JSON.stringify([request.model, request.extraArgs, config]);
  return [
    ...BY_PROVIDER.flatMap(([provider, variables]) => (provider.test(chosen) ? variables : [])),
    // A custom provider's key may be the name of a variable.
    ...(JSON.stringify(models ?? null).match(/(?<="apiKey":")[A-Z_][A-Z0-9_]*(?=")/g) ?? []),
  ];
}
