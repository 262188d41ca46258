import { randomUUID } from 'node:crypto';
import { realpathSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { describeRequest, LIMITS } from '@crewd/protocol';
import type { Approval, Redacted, Run } from '@crewd/protocol';
import type { CallReading, Observation } from '@crewd/protocol/plugin';
import { hashJson } from '../../system/hashes.js';
import { shortId } from '../../system/text.js';
import type { RunEditor } from '../runs/run-editor.js';
import type { LaunchRecord } from '../sessions/launches.js';
import type { LiveWorker, SessionServices } from '../sessions/live-worker.js';
import { describeCall, summarizeCall } from './call-wording.js';
import type { rulesAdmitting } from './command-rules.js';

type Wanted = Extract<Observation, { type: 'approvalWanted' }>;

const UNATTENDED = 'Nobody is there to approve this, so it is denied. Go on without it, or say what you need.';

/** The reason that is journaled for a request which an earlier `always` covers. */
export function sameAs({ approvalId }: Approval): string {
  return `it is the same as ${shortId(approvalId)}, which was approved with --always`;
}

/** The directory that a run's worker starts in. */
function homeOf({ workspacePath, directory = '' }: Run): string {
  return join(workspacePath!, directory);
}

/** Follows links as the kernel does. Undefined if the path leads nowhere, or has a `..`, which vendors read differently. */
function realPathOf(path: string, home: string): string | undefined {
  if (path.split('/').includes('..')) return undefined;
  try {
    return realpathSync(isAbsolute(path) ? path : join(home, path));
  } catch {
    return undefined;
  }
}

/** Equal for two requests that are the same. It holds the run's id, so that it says nothing about another run's. */
function hashOf(run: Run, wanted: Wanted, reading: CallReading | null): string {
  const directory = reading?.directory ?? wanted.directory ?? '.';
  const place = wanted.details === 'hidden' ? null : (realPathOf(directory, homeOf(run)) ?? directory);
  const what = reading && 'command' in reading ? [reading.command, reading.rest ?? {}] : wanted.arguments;
  return hashJson([run.runId, wanted.action, place, what]);
}

/** Journals a worker's requests for approval, and decides those that need no person. */
export class RequestRecorder {
  private rulesAdmitting: typeof rulesAdmitting | undefined;

  constructor(
    private readonly worker: LiveWorker,
    private readonly services: SessionServices,
  ) {}

  /** Loads the shell parser if the worker has rules. Call it before the change that records a request. */
  async loadParser(): Promise<void> {
    if (this.worker.launch.allowRules?.length)
      this.rulesAdmitting ??= (await import('./command-rules.js')).rulesAdmitting;
  }

  /** Words a tool call in one line, if its adapter can. */
  summarize(run: Run, name: string, text: string): Redacted | undefined {
    const reading = this.read(name, text);
    return reading ? summarizeCall(reading, homeOf(run), this.services.redactor) : undefined;
  }

  record(editor: RunEditor, launch: LaunchRecord, wanted: Wanted): void {
    const { tracking, humanRequired } = launch;
    const { approvals, shownApprovals = [], requestHashes = {}, wantedInFull = [] } = tracking;
    if (Object.hasOwn(approvals, wanted.key) || wantedInFull.includes(wanted.key)) return;
    const { redactor, records } = this.services;
    const { run } = editor;
    const read = this.read(wanted.action, wanted.arguments);
    const reading = read && { ...read, directory: read.directory ?? wanted.directory };
    const { text, isCut } = redactor.request(wanted.arguments);
    const canAnswer = launch.effective.capabilities.approvals === 'controllable';
    const hash = canAnswer && !isCut && run.permissionMode !== 'readonly' && hashOf(run, wanted, reading);
    const allowedBecause = hash && (this.byAlways(hash) ?? this.byRules(run, wanted, reading));
    if (allowedBecause && wanted.details === 'onRequest') {
      tracking.wantedInFull = [...wantedInFull, wanted.key];
      return;
    }

    const approvalId = randomUUID();
    approvals[wanted.key] = approvalId;
    const isOpen = (id: string): boolean => Object.values(approvals).includes(id);
    if (wanted.isShown) tracking.shownApprovals = [...shownApprovals.filter(isOpen), approvalId];
    const openHashes = Object.entries(requestHashes).filter(([id]) => isOpen(id));
    if (hash) tracking.requestHashes = { ...Object.fromEntries(openHashes), [approvalId]: hash };
    const action = redactor.request(wanted.action.slice(0, LIMITS.detailChars)).text;
    const summary = reading && !isCut && describeCall(reading, homeOf(run), redactor, text);
    const request = { arguments: text, ...(summary && { summary }), humanRequired, ...(isCut && { isCut }) };
    editor.append({
      type: 'approvalEvent',
      payload: { kind: 'approvalRequested', approvalId, action, request, decision: null, decidedBy: null },
    });

    // The state is refreshed only after a decision, so that a request which needs nobody calls nobody.
    const approval = records.approvals.get(approvalId);
    const { onApproval = 'wait' } = run;
    if (allowedBecause)
      editor.closeApproval(approval, { decision: 'approve', decidedBy: 'rule', reason: allowedBecause });
    else if (onApproval === 'wait') editor.refreshState();
    else if (onApproval === 'deny' && canAnswer)
      editor.closeApproval(approval, { decision: 'deny', decidedBy: 'rule', reason: UNATTENDED });
    else editor.end('failed', `it needs an approval, and --on-approval is ${onApproval}: ${describeRequest(approval)}`);
  }

  /** A call that the adapter fails to read is still shown and asked, in the vendor's own form. */
  private read(name: string, text: string): CallReading | null {
    try {
      return this.worker.adapter.readCall(name, text);
    } catch (error) {
      this.services.log.failure('plugin_failed', error);
      return null;
    }
  }

  private byAlways(hash: string): string | undefined {
    const earlier = this.services.records.approvals.all({ runId: this.worker.runId });
    const same = earlier.find(({ alwaysHash }) => alwaysHash === hash);
    return same && sameAs(same);
  }

  private byRules(run: Run, { details }: Wanted, reading: CallReading | null): string | undefined {
    if (!reading || !('command' in reading) || details === 'hidden') return undefined;
    if (Object.values(reading.rest ?? {}).some((value) => value !== undefined)) return undefined;
    const [top, directory] = [run.workspacePath!, reading.directory ?? '.'].map((path) =>
      realPathOf(path, homeOf(run)),
    );
    if (!top || !directory || !`${directory}/`.startsWith(`${top}/`)) return undefined;
    const rules = this.rulesAdmitting?.(this.worker.launch.allowRules ?? [], reading.command);
    return rules && `approvals.allow has ${rules.map((rule) => JSON.stringify(rule)).join(' and ')}`;
  }
}
