// The SDK's own emitter, so that its channels stay right whatever a release adds.
export { genericObservability as defaultBase } from "agents/observability";
