// Buttons and forms that do actions. Where the page may only read, each is the command that does the same.
import type { Action } from '@crewd/protocol';
import { commandOf } from '@crewd/protocol/board';
import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { useKept, useSettling } from './hooks.js';
import { linkToComparison, linkToRun, linkToTerminal } from './links.js';
import type { Repository } from './repository.js';
import { LinkExpiredError, Refusal } from './requests.js';
import { useStore } from './store.js';
import type { Notice } from './store.js';

/** The keys of the results that say more than that an action was done. */
interface Outcome {
  runId?: string;
  warnings?: string[];
  outcome?: string;
  released?: boolean;
  success?: boolean;
  detail?: string | null;
  conflicts?: string[];
  path?: string;
}

function noticeOf(
  { method }: Action,
  { warnings = [], outcome, released, success, detail, conflicts, path }: Outcome,
): Notice | undefined {
  const refusal = (text: string, remedy: string): Notice => ({ text, remedy, isRefusal: true });
  if (outcome === 'decidedCallbackFailed')
    return refusal('the decision is stored, but has not reached the worker', 'Open its terminal.');
  if (released === false) return refusal(detail!, 'Mend that, and release it again.');
  if (success === false)
    return refusal(
      `nothing was merged, because these conflict: ${conflicts!.join(', ')}`,
      'Change them on either side.',
    );
  const said = [method === 'workspace/get' ? `Its workspace is \`${path}\`` : (detail ?? []), warnings].flat();
  return said.length > 0 ? { text: said.join('; ') } : undefined;
}

/** Gives a function that does an action, unless one is under way, and resolves with whether it was done. */
export function useActing(repository: Repository): [act: (action: Action) => Promise<boolean>, isBusy: boolean] {
  const store = useStore();
  const [isBusy, setBusy] = useState(false);
  // The state is drawn too late to stop a second click that comes at once.
  const isUnderWay = useRef(false);
  const act = async (action: Action): Promise<boolean> => {
    if (isUnderWay.current) return false;
    isUnderWay.current = true;
    setBusy(true);
    try {
      const outcome = await repository.act<Outcome>(action);
      store.tell(noticeOf(action, outcome));
      await repository.refresh();
      if (action.method === 'run/start' || action.method === 'run/retry') location.hash = linkToRun(outcome.runId!);
      return true;
    } catch (error) {
      const lost =
        error instanceof LinkExpiredError
          ? 'Open a new link.'
          : 'It may or may not have been done: look before you try again.';
      const { message, remedy } =
        error instanceof Refusal ? error : { message: '`crewd ui` did not take that', remedy: lost };
      store.tell({ text: message, remedy, isRefusal: true });
      return false;
    } finally {
      isUnderWay.current = false;
      setBusy(false);
    }
  };
  return [act, isBusy];
}

/** Drops the second click of a double click, which may hit whatever has taken the button's place. */
export function once(handle: () => unknown): (event: MouseEvent) => void {
  return (event) => {
    event.preventDefault();
    if (event.detail <= 1) handle();
  };
}

export function Command({ text }: { text: string }): VNode {
  const select = ({ currentTarget }: FocusEvent): void => getSelection()!.selectAllChildren(currentTarget as Node);
  return (
    <code tabIndex={0} onFocus={select}>
      {text}
    </code>
  );
}

interface Props {
  repository: Repository;
  actions: Action[];
  /** Names the draft of the text, which is kept over a reload. */
  draftKey: string;
  isPaused?: boolean;
}

/** One field serves all the actions that take an input. A denial takes its reason from there too, if that is filled. */
export function Actions({ repository, actions, draftKey, isPaused }: Props): VNode | null {
  const { canAct } = useStore();
  const [act, isBusy] = useActing(repository);
  const [text, setText] = useKept(`draft/${draftKey}`, '');
  const isSettling = useSettling(actions.map(({ label }) => label));
  const typed = actions.find(({ input }) => input);
  const isDenial = ({ params }: Action): boolean => params.decision === 'deny';
  const perform = async (action: Action): Promise<void> => {
    const key = action.input ?? (isDenial(action) && text.trim() !== '' ? 'reason' : undefined);
    const params = { ...action.params, ...(key && { [key]: key === 'maxCostUsd' ? Number(text) : text }) };
    // The button is about to go, and would take the keyboard's place in the page with it.
    if (!key) document.activeElement?.closest<HTMLElement>('.calls, main')?.focus({ preventScroll: true });
    if ((await act({ ...action, params })) && key) setText('');
  };
  const linkOf = ({ method, params }: Action): string | undefined => {
    if (method === 'task/compare') return linkToComparison(repository, params.taskId as string);
    return method === 'run/get' && canAct ? linkToTerminal(params.runId as string) : undefined;
  };
  const controlOf = (action: Action): VNode => {
    const href = linkOf(action);
    if (href)
      return (
        <a class="button" href={href}>
          {action.label}
        </a>
      );
    if (!canAct) return <Command text={commandOf(action)} />;
    const isOff = isBusy || isPaused || isSettling || (action.input !== undefined && text.trim() === '');
    return (
      <button key={action.label} disabled={isOff} onClick={once(() => perform(action))}>
        {action.label}
      </button>
    );
  };
  const field = {
    value: text,
    onInput: ({ currentTarget }: { currentTarget: { value: string } }): void => setText(currentTarget.value),
  };
  const submitOnControlEnter = ({ key, ctrlKey, metaKey }: KeyboardEvent): void => {
    if (key === 'Enter' && (ctrlKey || metaKey) && text.trim() !== '') void perform(typed!);
  };
  const denyOnEnter = ({ key, isComposing }: KeyboardEvent): void => {
    if (key === 'Enter' && !isComposing && text.trim() !== '') void perform(actions.find(isDenial)!);
  };
  if (actions.length === 0) return null;
  return (
    <div class="actions">
      {canAct && typed && typed.input !== 'maxCostUsd' && (
        <textarea
          aria-label={`Text to ${typed.label.toLowerCase()}`}
          placeholder={typed.label === 'Answer' ? 'Your answer' : 'Your message'}
          rows={2}
          onKeyDown={submitOnControlEnter}
          {...field}
        />
      )}
      <p class="line">
        {canAct && typed?.input === 'maxCostUsd' && (
          <input type="number" min={0} step="any" aria-label="Budget in dollars" {...field} />
        )}
        {actions.map(controlOf)}
        {canAct && actions.some(isDenial) && (
          <input
            aria-label="Reason for a denial"
            placeholder="Reason for a denial"
            onKeyDown={denyOnEnter}
            {...field}
          />
        )}
      </p>
    </div>
  );
}
