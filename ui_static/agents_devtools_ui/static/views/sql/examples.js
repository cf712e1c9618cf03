/** @type {[import("../../core/i18n.js").Key, string][]} */
export const EXAMPLES = [
  [
    "sql.example.types",
    "select type, count(*) as events\nfrom events\ngroup by type\norder by events desc",
  ],
  [
    "sql.example.errors",
    "select seq, ts, instance, type, payload\nfrom events\nwhere level = 'error'\norder by seq desc",
  ],
  [
    "sql.example.slow",
    "select name, round(quantile_cont(duration_ms, 0.95), 1) as p95_ms\nfrom spans\n" +
      "where duration_ms is not null\ngroup by name\norder by p95_ms desc",
  ],
  [
    "sql.example.rate",
    "select time_bucket(interval 5 seconds, ts) as time, count(*) as events\nfrom events\n" +
      "group by time\norder by time",
  ],
  [
    "sql.example.recovery",
    "select incident_id, instance, status, attempts, reason\nfrom incidents\nwhere status <> 'completed'",
  ],
];
