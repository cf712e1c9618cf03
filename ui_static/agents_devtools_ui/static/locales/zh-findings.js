/** The built-in findings. Their English is in the collector's rules. */
export default {
  "title.abnormal-close": "套接字异常关闭",
  "advice.abnormal-close":
    "代码 1006 表示连接在没有关闭帧的情况下中断：请检查网络、代理的空闲超时，以及是否发生崩溃。1011 是服务器错误，1009 是消息过大。处理函数应在返回前关闭套接字。",
  "title.blocked-loop": "事件循环被阻塞",
  "advice.blocked-loop":
    "在此期间，该循环上的其他任务都无法运行。请 await 该库的异步版本，或用 `asyncio.to_thread` 移到线程中。",
  "title.broken-rule": "你的一条规则未能运行",
  "advice.broken-rule": "请修正所指出的文件。在此之前，它要查找的问题不会被报告。",
  "title.cache-miss": "提示词缓存反复未命中",
  "advice.cache-miss":
    "缓存只保存提示词中未变的开头。请保持模型、工具、系统提示词和较早的消息不变，把会变的内容放在最后。",
  "title.context-growth": "上下文增长失控",
  "advice.context-growth":
    "每次调用都要为之前的全部内容再次付费。请缩短较大的工具结果，丢弃或总结旧消息。",
  "title.context-overflow": "上下文超出模型的容量",
  "advice.context-overflow":
    "先削减最大的部分：缩短工具结果，丢弃或总结旧消息，或少提供一些工具。运行的“上下文”视图会列出每个部分。",
  "title.duplicate-schedules": "定时任务不断堆积",
  "advice.duplicate-schedules":
    "请查找在每次启动、连接或收到消息时都创建定时任务的代码。先检查是否已存在，或让调用幂等，并取消多余的任务。",
  "title.events-lost": "有事件丢失",
  "advice.events-lost":
    "数据有缺口，其他结果可能不完整。原因见 `losses` 视图。若是客户端丢弃了事件，请先启动收集器再启动智能体，并让智能体自行结束。若是日志无法写入，请释放磁盘空间。若是文件缺少行或片段，请打开原始文件，并用 `export` 截取所需部分。长时间会话请使用 --record。",
  "title.interrupted-run": "运行被中断",
  "advice.interrupted-run":
    "请检查工作是否已被接续，以及最后一步是否已经生效。每一步之后保存进度，以便重启后继续。",
  "title.mcp-connect-failed": "无法连接 MCP 服务器",
  "advice.mcp-connect-failed":
    "智能体将在没有该服务器工具的情况下运行。请检查其 URL、传输方式和凭据，并确认它正在运行。",
  "title.protocol-violation": "数据流违反 AG-UI 协议",
  "advice.protocol-violation":
    "严格的客户端会拒绝这样的流。请修正发送它的服务器或适配器：每个开始都要有结束，一次运行只以 RUN_FINISHED 或 RUN_ERROR 结束一次。",
  "title.reconnect-storm": "客户端不断重连",
  "advice.reconnect-storm":
    "请根据关闭代码和原因查明套接字为何关闭，并让客户端每次重试后等待更久。每次渲染都打开套接字的前端也会如此。",
  "title.recovery-failed": "恢复失败",
  "advice.recovery-failed":
    "工作已被放弃，用户没有得到完整的回答。请修正导致尝试失败的原因；只有原因会自行消失时，增加次数才有用。",
  "title.recovery-loop": "恢复陷入循环",
  "advice.recovery-loop":
    "请确认尝试次数在重启后仍会保留，从而能够达到上限，并确认恢复本身不会引发它要恢复的故障。",
  "title.repeated-side-effect": "已完成的工具调用再次运行",
  "advice.repeated-side-effect":
    "如果该工具会改变什么，它已经改了两次。请先保存结果再继续，或传入幂等键。若重复是安全的，请在其跨度上设置 `idempotent=True`。",
  "title.run-failed": "运行失败",
  "advice.run-failed":
    "请从摘要中的错误及其所在跨度的输入和调用栈看起。运行此前已处理的错误可能与之无关。",
  "title.schedule-failed": "定时任务失败",
  "advice.schedule-failed":
    "请修正回调中的错误。用完重试次数的一次性任务不会再运行，如仍需要，请重新安排。",
  "title.schedule-interrupted": "定时任务的运行被中断",
  "advice.schedule-interrupted":
    "请检查这次运行是否已产生影响，以及之后的运行是否已弥补。让调度器在关闭时等待任务结束，并为任务设置超时。",
  "title.schedule-stuck": "定时任务的运行卡住了",
  "advice.schedule-stuck":
    "请为任务设置超时，并查看它在等待什么。如果只是慢，请加大间隔或允许运行重叠。",
  "title.schedule-overdue": "周期性定时任务已停止",
  "advice.schedule-overdue":
    "请检查上一次运行是否卡住、闹钟或计时器是否被覆盖，以及它是否在未上报取消的情况下被移除。",
  "title.stuck-run": "运行卡住了",
  "advice.stuck-run":
    "请查看未结束的步骤在等待什么，例如从不释放的锁或从不应答的服务器，并为其设置超时。如果工作其实已结束，则是结束未被上报。",
  "title.tool-failing": "工具持续失败",
  "advice.tool-failing":
    "智能体在没有该工具结果的情况下继续，回答可能变差却不显示错误。请修正工具；如果是模型调用有误，请修正其描述。",
  "title.tool-loop": "工具被循环调用",
  "advice.tool-loop":
    "模型没有从结果中得到所需的内容。请让工具明确说明已没有更多内容或应如何调整，并限制一次运行的步数。",
  "title.truncated-output": "模型的输出被截断",
  "advice.truncated-output":
    "请提高输出词元上限，或减少要求的内容。不要把这样的输出当作完整的来解析或展示。",
  "advice.truncated-output.paused":
    "该回复并不完整。请按提供商的要求继续：在下一个请求中将它发回，或发送它的续写令牌。",
  "title.unsupported-citation": "引用没有依据",
  "advice.unsupported-citation":
    "来源可能是模型编造的。展示之前，请将引用与本轮检索到的内容核对。如果段落来自之前的轮次，请在检索跨度中上报。",
  "advice.cache-miss.system": "请把会变的内容（如时间或 ID）移出系统提示词，放进最新的消息。",
  "advice.cache-miss.tools": "每次调用都以固定顺序（如按名称）发送相同的工具定义。",
  "advice.cache-miss.messages":
    "请保持较早的消息不变，把新内容加在末尾。旧消息应偶尔、成批地缩减。",
  "advice.cache-miss.messages.last": "请把缓存标记移到会变的内容之前。",
  "advice.cache-miss.model":
    "每个模型有各自的缓存。一段对话请只用一个模型，附带任务另用简短的提示词。",
  "advice.cache-miss.settings": "请在整段对话中保持此设置不变。",
  "advice.cache-miss.expired":
    "请缩短调用间隔，或在模型支持时申请更长的有效期：Anthropic 在 cache_control 中将 ttl 设为 1h，OpenAI 使用 prompt_cache_retention 或 prompt_cache_options。",
  "advice.cache-miss.lookback":
    "Anthropic 只在以标记结尾的 20 个块内查找已缓存的前缀。请在上一次请求结束的块上再保留一个标记。",
  "advice.cache-miss.unknown":
    "请检查网关是否改动了请求，或把请求分散到多个账号或区域。使用 OpenAI 时，请为一段对话固定一个 prompt_cache_key。开启缓存诊断后，Anthropic 和 OpenAI 会给出原因。",
  "advice.cache-miss.unmarked":
    "Anthropic 只缓存带标记的内容。请在请求或最后一个不变的块上加 cache_control；在 Bedrock 的 Converse API 中则加 cachePoint。",
  "advice.failure.quota":
    "账户的配额或余额已用完，重试无济于事。请向提供商充值或提高消费上限，或改用其他密钥。",
  "advice.failure.rate":
    "请求速度超过了速率限制。请减少并发请求，按 Retry-After 等待后再试，或向提供商申请更高的限额。",
  "advice.failure.key":
    "API 密钥被拒绝，重试无济于事。请确认此进程持有密钥、密钥属于该提供商和基础 URL，并且有权使用此模型。",
  "advice.failure.model":
    "提供商不认识此模型或地址。请检查模型名称和基础 URL，并确认模型未下线且对此账户开放。",
  "advice.failure.context":
    "请求超出了模型的上下文窗口。请缩短工具结果，或丢弃、总结旧消息。运行的上下文视图会显示最大的部分。",
  "advice.failure.connection":
    "已超时或连接失败。请检查地址、网络和代理。如果只是较慢，请延长超时；如果故障是暂时的，请重试。",
  "advice.failure.provider":
    "被调用的服务出错或过载。请逐步加大间隔重试，或回退到其他模型或提供商。",
  "advice.failure.blocked":
    "安全过滤器、护栏或模型拒绝了此请求或其回复，因此同样的请求很可能再次失败。请在最后的提示词和工具结果中查找触发原因。让程序检查结束原因，并告知用户或改用其他模型。",
  "advice.failure.malformed":
    "模型写出了提供商无法接受的工具调用或回答。不要使用该回复。请重新请求，通常即可解决；若仍不行，请简化工具的模式、要求更短的参数，或使用更强的模型。",
  "advice.failure.request":
    "模型调用本身失败了。原因在其错误中：请将请求及其设置和工具与此模型接受的内容对照。",
  "advice.failure.steps":
    "智能体在完成前达到了步数或轮数上限。请查看最后几步是否在重复以及原因。只有在确有进展时才提高上限。",
  "advice.failure.tool":
    "工具的错误终止了运行。请检查模型给出的参数并修正工具，或捕获异常并将其作为结果交给模型。",
  "advice.failure.answer":
    "某个值无法解析或未通过校验，很可能是模型的回答。请阅读最后一条回复。可要求结构化输出，或捕获错误后再次询问模型。",
  "advice.failure.program":
    "此异常由程序自身的代码引发。请从那一行看起。如果该行读取模型的回答，请将最后一条回复与代码的预期对照。",
  "advice.failure.server":
    "你的服务器对产生此次运行的请求返回了 5xx 状态。请在其日志中查找异常，并查看处理函数如何使用最后一条回复。",
  "advice.failure.exit":
    "程序在此次运行之后随即以失败的退出状态结束。请阅读它最后的输出和运行的最后一条回复，找出放弃的原因。",
};
