import { param } from "../../core/route.js";

/** The stream's filters, as the collector takes them. */
export function streamFilters() {
  return {
    channels: param("channels")?.split(",") ?? null,
    errors: param("errors") !== null,
    search: param("q"),
  };
}
