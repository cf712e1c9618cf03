// What the hook takes from the SDK, which loads only in the Workers runtime.

import * as agents from "agents";

// The SDK's own emitter, so that its channels stay right whatever a release adds.
export { genericObservability as defaultBase } from "agents/observability";

/** @type {import("./work.js").Sdk | undefined} */
export const sdk = {
  currentAgent: () => agents.getCurrentAgent().agent,
  prototype: agents.Agent.prototype,
  context: agents.__DO_NOT_USE_WILL_BREAK__agentContext,
};
