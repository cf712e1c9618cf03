-- The images of a run's prompt: only how many, unless they are $wanted.
with prompts as (
    select
        started_at,
        json_extract_string(last_content(_whole(input), 'user'), '$[*].image_url.url')
            as urls
    from _spans
    where run_id = $run and first_seq in (select unnest($seqs::bigint[]))
)

select len(urls) as images, case when $wanted then urls end as urls
from prompts
where len(urls) > 0
order by started_at
limit 1
