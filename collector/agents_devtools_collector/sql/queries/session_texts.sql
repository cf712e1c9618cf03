-- The prompts and errors of the newest runs, of the senders whose ids start with $launch or of all.
-- The runs share $characters equally.
with own as (
    select
        run_id, first_seq, input, status in ('error', 'interrupted') as has_failed,
        nullif(concat_ws(chr(10), error, nullif(cause, error)), '') as error
    from _runs
    where $launch is null or run_id in (select run_id from _spans where starts_with(sender, $launch))
),

kept as (from own order by has_failed desc, first_seq desc limit $runs),

share as (select $characters // greatest(count(input) + count(error), 1) as longest from kept),

texts as (
    select run_id, first_seq, _left(input, longest + 1) as prompt, _left(error, longest + 1) as error, longest
    from kept, share
)

select
    (select count(*) from own where has_failed) as failed_runs,
    (select left(arg_min(input, first_seq), 200) from own) as prompt,
    count(*) < (select count(*) from own)
        or coalesce(bool_or(greatest(length(texts.prompt), length(error)) > longest), false) as is_cut,
    coalesce(list([run_id, texts.prompt, error] order by first_seq desc), []) as runs
from texts
