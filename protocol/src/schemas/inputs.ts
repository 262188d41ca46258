import type { Static } from 'typebox';
import {
  Actions,
  Availability,
  CallReading,
  Delivery,
  Interpretation,
  Launch,
  OpenedPane,
  ScreenReading,
  SettingsFiles,
  SetupCheck,
  ShellCommand,
  Vendor,
} from '../plugin/descriptions.js';
import { AdapterManifest, DisplayManifest, MachineManifest } from '../plugin/manifest.js';
import { ConfigLayer } from './config.js';
import { PlanFile } from './plans.js';
import { AdapterReport, DisplayReport, MachineReport } from './reports.js';
import { MachineReadiness } from './methods/link.js';

/** The schemas of the inputs other than method params: files that users write, plugins' results, and stored reports. */
export const INPUTS = {
  ConfigLayer,
  PlanFile,
  AdapterManifest,
  DisplayManifest,
  MachineManifest,
  Vendor,
  SettingsFiles,
  SetupCheck,
  Launch,
  Interpretation,
  ScreenReading,
  Delivery,
  Actions,
  CallReading,
  Availability,
  OpenedPane,
  ShellCommand,
  AdapterReport,
  DisplayReport,
  MachineReport,
  MachineReadiness,
};

export type InputName = keyof typeof INPUTS;
export type Input<Name extends InputName> = Static<(typeof INPUTS)[Name]>;
