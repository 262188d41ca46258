import type { Command, CommandGroup } from './command.js';
import { COLLECTING } from './table/collecting.js';
import { CONFIGURING } from './table/configuring.js';
import { DECIDING } from './table/deciding.js';
import { DELEGATING } from './table/delegating.js';
import { EXTENDING } from './table/extending.js';
import { INTEGRATING } from './table/integrating.js';
import { OPERATING } from './table/operating.js';
import { RUNNING } from './table/running.js';
import { WATCHING } from './table/watching.js';

export { nameOf } from './command.js';

export const GROUPS: CommandGroup[] = [
  RUNNING,
  WATCHING,
  DECIDING,
  COLLECTING,
  DELEGATING,
  CONFIGURING,
  OPERATING,
  EXTENDING,
  INTEGRATING,
];

export const COMMANDS: Command[] = GROUPS.flatMap(({ commands }) => commands);
