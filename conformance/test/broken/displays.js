// Deliberately broken displays: each is the template's toy with a single flaw.
import toy from '../../../host/templates/display/index.js';

export const FLAWS = {
  'throws when it is probed': { fails: ['probe'], flaw: () => ({ probe: () => Promise.reject(new Error('no idea')) }) },
  'ignores the placement': {
    fails: ['placement_window'],
    loses: { placements: [] },
    flaw: (base) => ({ open: async (request) => ({ ...(await base.open(request)), placement: 'tab' }) }),
  },
  'drops empty arguments': {
    fails: ['awkward_paths'],
    flaw: (base) => ({ open: (request) => base.open({ ...request, argv: request.argv.filter(Boolean) }) }),
  },
  'fails to close a closed pane': {
    fails: ['close'],
    flaw: (base) => ({
      close: async (pane) => ((await base.isOpen(pane)) ? base.close(pane) : Promise.reject(new Error('gone'))),
    }),
  },
  'goes by its own list of panes': {
    fails: ['liveness'],
    flaw: (base, closed = new Set()) => ({
      close: (pane) => base.close(pane).then(() => closed.add(pane.paneRef)),
      isOpen: async ({ paneRef }) => !closed.has(paneRef),
    }),
  },
  'closes a pane to show its status': {
    fails: ['status'],
    loses: { status: false },
    flaw: (base) => ({ showStatus: base.close }),
  },
};

export function brokenDisplay(name) {
  return () => {
    const base = toy();
    return { ...base, ...FLAWS[name].flaw(base) };
  };
}
