import { action } from '@crewd/protocol/board';
import type { VNode } from 'preact';
import { once, useActing } from './actions.js';
import { useKept } from './hooks.js';
import { nameAmong } from './parts.js';
import { useStore } from './store.js';

const WORKSPACES = { isolated: 'A worktree of its own', shared: 'The checkout itself', copy: 'A copy of the checkout' };
const BLANK = {
  repository: '',
  adapter: '',
  workspace: 'isolated',
  permission: '',
  prompt: '',
  isQueued: false,
  isOpen: false,
};

export function StartForm(): VNode {
  const { repositories } = useStore();
  const [form, setForm] = useKept('start', BLANK);
  const repository = repositories.find(({ info }) => info.id === form.repository) ?? repositories[0]!;
  const names = repository.adapters.map(({ name }) => name);
  const chosen = {
    ...form,
    repository: repository.info.id,
    adapter: names.includes(form.adapter) ? form.adapter : (names[0] ?? ''),
  };
  const [act, isBusy] = useActing(repository);
  const start = async (): Promise<void> => {
    const { adapter, prompt, workspace, permission, isQueued } = chosen;
    const terms = {
      workspaceMode: workspace as keyof typeof WORKSPACES,
      ...(permission && { permissionMode: 'readonly' as const }),
    };
    if (await act(action('Start', 'run/start', { adapter, prompt, ...terms, queue: isQueued })))
      setForm({ ...chosen, prompt: '', isOpen: false });
  };
  const choice = (
    key: 'repository' | 'adapter' | 'workspace' | 'permission',
    label: string,
    options: string[][],
  ): VNode => (
    <label>
      <span class="muted">{label}</span>
      <select value={chosen[key]} onChange={({ currentTarget }) => setForm({ ...chosen, [key]: currentTarget.value })}>
        {options.map(([value, text = value]) => (
          <option key={value} value={value}>
            {text}
          </option>
        ))}
      </select>
    </label>
  );
  return (
    <details
      class="panel start"
      open={form.isOpen}
      onToggle={({ currentTarget }) => setForm({ ...form, isOpen: currentTarget.open })}
    >
      <summary>Start a run</summary>
      <div class="actions">
        <p class="line">
          {repositories.length > 1 &&
            choice(
              'repository',
              'Repository',
              repositories.map((each) => [each.info.id, nameAmong(repositories, each)]),
            )}
          {choice(
            'adapter',
            'Adapter',
            names.map((name) => [name]),
          )}
          {choice('workspace', 'Workspace', Object.entries(WORKSPACES))}
          {choice('permission', 'Permission', [
            ['', 'As configured'],
            ['readonly', 'Read only'],
          ])}
        </p>
        <textarea
          aria-label="Prompt"
          rows={3}
          value={form.prompt}
          onInput={({ currentTarget }) => setForm({ ...chosen, prompt: currentTarget.value })}
        />
        <p class="line">
          <button disabled={isBusy || form.prompt.trim() === ''} onClick={once(start)}>
            Start
          </button>
          <label class="line">
            <input
              type="checkbox"
              checked={form.isQueued}
              onChange={({ currentTarget }) => setForm({ ...chosen, isQueued: currentTarget.checked })}
            />
            Wait for a free place
          </label>
        </p>
      </div>
    </details>
  );
}
