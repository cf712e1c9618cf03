import { tail } from "agents-devtools/tail";

export default { tail } satisfies ExportedHandler<{ AGENTS_DEVTOOLS_URL: string }>;
