-- A request for one token or none warms a cache or asks for a label, and is meant to reach its limit.
create macro asks_for_no_text(attributes, request) as list_has_any(['0', '1'], json_extract_string(
    json_array(
        attributes, try_cast(attributes ->> '$."llm.invocation_parameters"' as json),
        _only(request, '{"generationConfig": {"maxOutputTokens": true}, "inferenceConfig": true, "options": true}')
    ), [
        '$[0].max_tokens', '$[0].max_completion_tokens', '$[0].max_output_tokens', '$[0]."gen_ai.request.max_tokens"',
        '$[0]."ai.settings.maxOutputTokens"', '$[1].max_tokens', '$[1].max_completion_tokens',
        '$[2].generationConfig.maxOutputTokens', '$[2].inferenceConfig.maxTokens', '$[2].options.num_predict'
    ]
));

create macro is_cut_short(attributes, request) as case
    when lower(attributes ->> 'finish_reason') in (
        'length', 'max_tokens', 'max_output_tokens', 'max_messages', 'reasoning_deadline_exceeded'
    ) then not asks_for_no_text(attributes, request)
    else false
end;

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
create macro last_text(given, speaker) as if(starts_with(given::varchar, '"'), nullif(given ->> '$', ''), content_text(case json_type(given)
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
end));

-- How providers and servers refuse a prompt for its length. Rate limits on tokens must not match.
create macro is_too_long(error) as regexp_matches(error,
    '(?i)context[_ ]?(length|window|size|limit)[_ ]?(is |has been )?exceeded|maximum (context|prompt|model) length'
    '|exceed(s|ed)? (the |this )?(model.s )?(maximum |available )?context|(prompt|input) (is |was )?too long'
    '|input tokens? (count \S* ?)?exceeds? the (maximum|configured limit)|reduce the length of the (messages|prompt)'
    '|too large for model with|request_too_large'
);

-- A model call that was seen on the wire and could be read, by a sender that keeps content to itself.
create macro lacks_content(kind, input, request, attributes) as
    kind = 'llm' and input is null and request is null
    and (attributes ->> 'api') is not null and (attributes ->> 'unread') is null;
