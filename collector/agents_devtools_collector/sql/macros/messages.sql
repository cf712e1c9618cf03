create macro is_cut_short(finish_reason) as
    lower(finish_reason) in ('length', 'max_tokens', 'max_output_tokens');

-- The lambda names the argument once. A macro would copy it to each use, which is slow to plan.
create macro content_text(given) as list_transform([given], lambda content: nullif(
    case json_type(content)
        when 'VARCHAR' then json_extract_string(content, '$')
        when 'ARRAY' then list_aggr(json_extract_string(content, '$[*].text'), 'string_agg', chr(10))
    end, ''
))[1];

create macro last_content(messages, speaker) as list_filter(
    from_json(messages, '[{"role": "VARCHAR", "content": "JSON"}]'), lambda one: one.role = speaker
)[-1].content;

-- What `speaker` said last, in text, a message, a list of messages or a function's arguments.
create macro last_text(given, speaker) as content_text(case json_type(given)
    when 'VARCHAR' then given
    when 'ARRAY' then last_content(given, speaker)
    when 'OBJECT' then coalesce(
        last_content(json_extract(given, 'messages'), speaker),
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

-- How providers and servers refuse a prompt for its length. Rate limits on tokens must not match.
create macro is_too_long(error) as regexp_matches(error,
    '(?i)context[_ ]?(length|window|size|limit)[_ ]?(is |has been )?exceeded|maximum (context|prompt|model) length'
    '|exceed(s|ed)? (the |this )?(model.s )?(maximum |available )?context|(prompt|input) (is |was )?too long'
    '|input tokens? (count \S* ?)?exceeds? the (maximum|configured limit)|reduce the length of the (messages|prompt)'
    '|too large for model with|request_too_large'
);
