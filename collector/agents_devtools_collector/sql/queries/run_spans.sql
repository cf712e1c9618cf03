-- The outline of each span of a run that has changed since $since.
select
    first_seq as seq, last_seq, span_id, parent_id, kind, left(name, 120) as name, status, inferred, replayed,
    epoch_millis(started_at) as start, epoch_millis(ended_at) as end, is_timed(started_at) as is_timed,
    duration_ms, first_token_ms, input_tokens, output_tokens, cost_usd,
    case when kind = 'tool' then _head(input, 120) end as arguments,
    case when kind = 'agent' and parent_id is not null then left(_last_text(input, 'user'), 120) end as task,
    case when kind = 'tool' and name in ('Agent', 'Task', 'task')
        then left(_only(input, '{"subagent_type": 120}') ->> 'subagent_type', 120) end as agent_type,
    case when kind in ('llm', 'tool') then left(_only(attributes, '{"given": 20}') ->> 'given', 20) end as given,
    kind in ('try', 'tool') and json_exists(_only(attributes, '{"edit": 1}'), 'edit') as is_edited,
    kind = 'step' and (attributes ->> 'role') is not null as is_message,
    kind in ('llm', 'tool', 'handoff') or status = 'waiting' or reasoning is not null
        or is_message or _head(output, 8) = '{"card":' as is_in_chat,
    output is not null as has_output,
    case when kind = 'step' then json_exists(attributes, 'langgraph_step') end as is_node,
    case when error is not null then hash(error)::varchar end as error_digest,
    -- A step that a framework adds around the user's work. Our hook marks those of a graph, since it
    -- sees whose code a node is. For the others, a name counts only with a sign of the framework.
    coalesce(case
        -- OpenInference takes any step with "agent" in its name for an agent.
        when kind not in ('step', 'agent') then false
        when regexp_full_match(name, 'Runnable(Sequence|Parallel|Assign|Passthrough|WithFallbacks|Branch|Each)(<.*>)?') then true
        when attributes is null then false
        when kind = 'step' and (attributes ->> 'framework_step') = 'true' then true
        -- LangGraph's own nodes and router, and the hooks of LangChain's and deepagents' own middleware.
        when name in ('__start__', 'tools_condition', 'Prompt') or regexp_full_match(name,
            '(_ParentNotifier|PatchToolCalls|Filesystem|Skills|Memory|Rubric|Summarization|TodoList|HumanInTheLoop'
            '|ModelCallLimit|ToolCallLimit|PII|ShellTool)Middleware(\[.*\])?\.(before|after)_(agent|model)'
        ) then contains(attributes::varchar, 'langgraph_step')
        when name in ('model', 'tools') then regexp_matches(
            _only(attributes, '{"metadata": 2000}') ->> 'metadata', '"ls_integration": ?"(langchain_create_agent|deepagents)"'
        )
        -- The OpenAI Agents SDK, through OpenInference.
        when name in ('turn', 'Agent workflow') then (attributes ->> '$."openinference.span.kind"') = 'CHAIN'
        -- LlamaIndex, through OpenInference: an agent's own steps, and the private twins of methods.
        when regexp_full_match(name,
            '\w+\.(init_run|setup_agent|run_agent_step|parse_agent_output|call_tool|aggregate_tool_results'
            '|_done|_a?query|_a?get_(query|text)_embeddings?)'
        ) then json_exists(attributes, '$."openinference.span.kind"')
        -- Pydantic AI.
        when regexp_full_match(name, 'running (\d+ )?tools?') then json_exists(attributes, '$."logfire.msg"')
        -- Strands, Google ADK and Agent Framework.
        when regexp_matches(name, '^(execute_event_loop_cycle|execute_tool \(merged|edge_group\.process|message\.send$|workflow\.build$)')
            then regexp_matches(attributes::varchar, '"(event_loop|gen_ai|edge_group|workflow)\.|"message\.source_id"')
        -- The Vercel AI SDK.
        else starts_with(name, 'step ') and (attributes ->> '$."gen_ai.operation.name"') = 'agent_step'
    end, false) as is_plumbing
from _spans
where run_id = $run and last_seq > $since
