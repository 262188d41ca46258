import assert from 'node:assert/strict';
import omp from '@crewd/adapter-omp';
import { HOST_API } from '../../../host/dist/core/plugins/host-api.js';
import { requestOf } from '../../../host/test/support/interpreter.js';

const variablesOf = (changes) => omp(HOST_API).launch(requestOf(changes)).variables;

describe("adapter-omp passes a cloud's variables", () => {
  it('only for a provider that the run or the user has chosen', () => {
    assert.deepEqual(variablesOf({ model: 'anthropic/claude' }), []);
    assert.deepEqual(variablesOf({ model: 'amazon-bedrock/claude' }), ['AWS_*']);
    const settings = { '/home/user/.omp/agent/config.yml': { modelRoles: { default: 'google-vertex/gemini' } } };
    assert.ok(variablesOf({ settings }).includes('GOOGLE_*'));
  });

  it("and the one that a custom provider's key names", () => {
    const providers = { mine: { apiKey: 'MY_KEY' }, other: { apiKey: 'sk-literal' } };
    assert.deepEqual(variablesOf({ settings: { '/home/user/.omp/agent/models.yml': { providers } } }), ['MY_KEY']);
  });
});
