-- How many events match in each block of seq. The page adds up the blocks to find a row.
select seq // $block as block, channel, count(*) as events
from _filtered($instance, null, $errors, $search, $after)
where seq <= $until
group by all
order by block
