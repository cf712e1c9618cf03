-- The number by which `--live-from` knows the model call $seq, and the command that made it.
select
    count(*) filter (kind = 'llm' and request is not null) as number,
    arg_max(command, first_seq) filter (sender is not distinct from (select sender from _native_spans where first_seq = $seq)) as command
from _native_spans
where first_seq <= $seq
