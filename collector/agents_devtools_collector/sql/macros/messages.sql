create macro is_cut_short(finish_reason) as
    lower(finish_reason) in ('length', 'max_tokens', 'max_output_tokens');

-- The lambda names the argument once. A macro would copy it to each use, which is slow to plan.
create macro content_text(given) as list_transform([given], lambda content: nullif(
    case json_type(content)
        when 'VARCHAR' then json_extract_string(content, '$')
        when 'ARRAY' then list_aggr(json_extract_string(content, '$[*].text'), 'string_agg', chr(10))
    end, ''
))[1];

create macro last_content(messages, speaker) as json_extract(
    list_filter(messages, lambda one: json_extract_string(one, 'role') = speaker)[-1], 'content'
);

-- What `speaker` said last, in text, a message, a list of messages or a function's arguments.
create macro last_text(given, speaker) as content_text(case json_type(given)
    when 'VARCHAR' then given
    when 'ARRAY' then last_content(json_extract(given, '$[*]'), speaker)
    when 'OBJECT' then coalesce(
        last_content(json_extract(given, '$.messages[*]'), speaker),
        list_filter(
            json_extract(given, [
                'content', 'prompt', 'question', 'message', 'query', 'input', 'answer', 'output',
                'text', 'result'
            ]) || if(len(json_keys(given)) = 1, json_extract(given, '$.*'), []),
            lambda field: json_type(field) = 'VARCHAR'
        )[1],
        json_extract(given, 'content')
    )
end);
