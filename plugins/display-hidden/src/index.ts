import type { Availability, Display, DisplayPlugin, OpenedPane } from '@crewd/protocol/plugin';

/** Opens nothing. The worker still has its terminal, which `crewd attach` shows. */
const hidden: DisplayPlugin = (): Display => ({
  probe: (): Promise<Availability> => Promise.resolve({ available: true }),
  open: (): Promise<OpenedPane> => Promise.resolve({ paneRef: null, placement: null }),
  close: (): Promise<void> => Promise.resolve(),
  isOpen: (): Promise<boolean> => Promise.resolve(false),
});

export default hidden;
