import { resolve } from 'node:path';
import { configLayerPaths, messageOf } from '@crewd/protocol';
import { examine } from '../../doctor/doctor.js';
import type { DoctorReport } from '../../doctor/doctor.js';
import type { Invocation } from '../invocation.js';
import { printJson, table } from '../output.js';

function word({ checks, notes }: DoctorReport): string {
  const rows = checks.flatMap(({ name, passed, detail, remedy }) => [
    [passed ? 'ok' : 'FAIL', name, detail],
    ...(remedy ? [['', '', remedy]] : []),
  ]);
  return table([...rows, ...notes.map(({ name, detail }) => ['note', name, detail])]);
}

export async function doctor(invocation: Invocation): Promise<number> {
  try {
    const { paths } = invocation;
    const named = invocation.list('--config').map((file) => resolve(file));
    const report = await examine(paths, named.length > 0 ? named : configLayerPaths(process.env, paths.repository));
    invocation.report(report, word(report));
    return report.healthy ? 0 : 1;
  } catch (error) {
    if (invocation.has('--json')) printJson({ healthy: false, error: messageOf(error) });
    throw error;
  }
}
