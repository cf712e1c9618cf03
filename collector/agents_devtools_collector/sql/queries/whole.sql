-- What an abridged value or error of `run_steps` stands for.
select if($is_json, _unabridged($text::varchar), _whole_text($text::varchar)) as text
