import type { AdapterConfig } from '@crewd/protocol';
import type { Adapter, AdapterManifest } from '@crewd/protocol/plugin';
import type { Identify } from '../recording/stand-in-keeper.js';
import type { Crewd } from '../sandbox/site.js';

/** An adapter to be proven, as the host has loaded it. This package may not import the host. */
export interface Candidate {
  packageName: string;
  version: string;
  directory: string;
  manifest: AdapterManifest;
  adapter: Adapter;
  /** The directory of its recordings. */
  recordings: string;
  /** The user's settings for it. */
  config: AdapterConfig;
}

export interface Installation {
  /** The directory of the `crewd` package. */
  root: string;
  crewd: Crewd;
  identify: Identify;
}
