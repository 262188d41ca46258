import assert from 'node:assert/strict';
import hidden from '@crewd/display-hidden';

describe('display-hidden', () => {
  it('is always available, and opens no pane', async () => {
    const display = hidden({});
    assert.deepEqual(await display.probe({ env: {} }), { available: true });
    assert.deepEqual(await display.open({ argv: ['false'], env: {} }), { paneRef: null, placement: null });
  });
});
