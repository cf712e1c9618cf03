-- The try named $name of the model call $call, with the edit that it was sent with.
select first_seq as seq, _whole(attributes) ->> 'edit' as edit
from _spans
where run_id = $run and parent_id = $call and kind = 'try' and name = $name
limit 1
