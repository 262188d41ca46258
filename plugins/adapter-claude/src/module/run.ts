// What the module needs to know about its run. The adapter writes a file of this name beside each copy of the module.
export const run: { socket: string; isReadOnly: boolean } = { socket: '', isReadOnly: false };
