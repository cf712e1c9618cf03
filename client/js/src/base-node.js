// The SDK loads only in the Workers runtime. Elsewhere, publish on the channels that it would.

import { channel } from "node:diagnostics_channel";
import { channelFor } from "./channels.js";

/** @type {import("../types/client.js").Observability} */
export const defaultBase = {
  emit(event) {
    channel(channelFor(event.type)).publish(event);
  },
};

/**
 * Without it the hook leaves `fetch` alone. Under Node, `agents-devtools run` watches that.
 * @type {import("./work.js").Sdk | undefined}
 */
export const sdk = undefined;
