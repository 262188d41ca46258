// @ts-check
// Runs inside the vendor. It passes the vendor's events to Crew, and Crew's prompts to the vendor.
/** @import { ConnectBridge } from 'crewd/plugin' */
import { pathToFileURL } from 'node:url';

/** @param {{ submit(text: string): unknown, onEntry(listener: (entry: object) => void): unknown }} toy */
export default async function extend(toy) {
  const { socket, helper } = JSON.parse(process.env.CREW_WORKER_BRIDGE ?? '');
  /** @type {{ default: ConnectBridge<object, { text: string }> }} */
  const { default: connect } = await import(pathToFileURL(helper).href);
  const bridge = connect(socket, ({ text }) => toy.submit(text));
  toy.onEntry((entry) => bridge.send({ entry }));
  bridge.send({ isHello: true });
}
