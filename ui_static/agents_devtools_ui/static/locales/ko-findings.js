/** The built-in findings. Their English is in the collector's rules. */
export default {
  "title.abnormal-close": "소켓이 비정상적으로 닫힘",
  "advice.abnormal-close":
    "코드 1006은 종료 프레임 없이 연결이 끊겼다는 뜻입니다. 네트워크, 프록시의 유휴 시간 제한, 충돌 여부를 확인하세요. 1011은 서버 오류, 1009는 너무 큰 메시지입니다. 핸들러는 반환하기 전에 소켓을 닫아야 합니다.",
  "title.blocked-loop": "이벤트 루프가 막힘",
  "advice.blocked-loop":
    "그동안 이 루프에서는 다른 작업이 실행되지 못합니다. 라이브러리의 비동기 호출을 await 하거나 `asyncio.to_thread`로 스레드에 넘기세요.",
  "title.broken-rule": "사용자 규칙이 실행되지 않음",
  "advice.broken-rule": "표시된 파일을 고치세요. 그때까지 그 규칙이 찾는 문제는 보고되지 않습니다.",
  "title.cache-miss": "프롬프트 캐시를 계속 놓침",
  "advice.cache-miss":
    "캐시는 프롬프트에서 바뀌지 않은 앞부분만 보관합니다. 모델, 도구, 시스템 프롬프트, 앞의 메시지를 그대로 두고 바뀌는 내용은 맨 뒤에 두세요.",
  "title.context-growth": "컨텍스트가 걷잡을 수 없이 커짐",
  "advice.context-growth":
    "호출할 때마다 앞의 내용 전체에 다시 비용을 냅니다. 큰 도구 결과를 줄이고 오래된 메시지는 버리거나 요약하세요.",
  "title.context-overflow": "컨텍스트가 모델에 비해 너무 큼",
  "advice.context-overflow":
    "가장 큰 부분부터 줄이세요. 도구 결과를 줄이거나, 오래된 메시지를 버리거나 요약하거나, 도구를 덜 제공하세요. 실행의 컨텍스트 화면에 모든 부분이 나옵니다.",
  "title.duplicate-schedules": "스케줄이 쌓임",
  "advice.duplicate-schedules":
    "시작, 연결, 메시지마다 스케줄을 만드는 코드를 찾으세요. 기존 스케줄을 먼저 확인하거나 호출을 멱등하게 만들고, 남는 것은 취소하세요.",
  "title.events-lost": "이벤트가 유실됨",
  "advice.events-lost":
    "데이터에 빈 곳이 있어 다른 결과도 불완전할 수 있습니다. 원인은 `losses` 뷰에 있습니다. 클라이언트가 이벤트를 버렸다면 에이전트보다 수집기를 먼저 시작하고 에이전트가 스스로 끝나게 하세요. 로그를 쓰지 못했다면 디스크 공간을 확보하세요. 파일에 줄이나 조각이 없다면 원본을 열고, 일부만 필요할 때는 `export`를 쓰세요. 긴 세션에는 --record를 쓰세요.",
  "title.interrupted-run": "실행이 중간에 끊김",
  "advice.interrupted-run":
    "작업이 다시 이어졌는지, 마지막 단계가 이미 영향을 남겼는지 확인하세요. 재시작 후 이어갈 수 있도록 단계마다 진행 상황을 저장하세요.",
  "title.mcp-connect-failed": "MCP 서버에 연결하지 못함",
  "advice.mcp-connect-failed":
    "에이전트가 그 서버의 도구 없이 실행됩니다. URL, 전송 방식, 자격 증명과 서버가 실행 중인지 확인하세요.",
  "title.protocol-violation": "스트림이 AG-UI 프로토콜을 어김",
  "advice.protocol-violation":
    "엄격한 클라이언트는 이런 스트림을 거부합니다. 보내는 서버나 어댑터를 고치세요. 시작마다 끝이 있어야 하고, 실행은 RUN_FINISHED나 RUN_ERROR로 한 번만 끝납니다.",
  "title.reconnect-storm": "클라이언트가 계속 재연결함",
  "advice.reconnect-storm":
    "종료 코드와 사유로 소켓이 닫히는 이유를 찾고, 시도할 때마다 더 오래 기다리게 하세요. 렌더링마다 소켓을 여는 프런트엔드도 이렇게 됩니다.",
  "title.recovery-failed": "복구에 실패함",
  "advice.recovery-failed":
    "작업을 포기해서 사용자가 완전한 답을 받지 못했습니다. 시도가 실패한 원인을 고치세요. 횟수를 늘리는 것은 원인이 저절로 사라질 때만 도움이 됩니다.",
  "title.recovery-loop": "복구가 제자리를 맴돎",
  "advice.recovery-loop":
    "한도에 이를 수 있도록 시도 횟수가 재시작 후에도 유지되는지, 복구 자체가 그 실패를 일으키지는 않는지 확인하세요.",
  "title.repeated-side-effect": "끝난 도구 호출이 다시 실행됨",
  "advice.repeated-side-effect":
    "도구가 무언가를 바꾼다면 두 번 바꾼 것입니다. 다음으로 넘어가기 전에 결과를 저장하거나 멱등 키를 전달하세요. 반복해도 안전하다면 스팬에 `idempotent=True`를 설정하세요.",
  "title.run-failed": "실행이 실패함",
  "advice.run-failed":
    "요약에 나온 오류와, 그 오류가 난 스팬의 입력과 스택부터 보세요. 실행이 앞서 처리한 오류는 이와 무관할 수 있습니다.",
  "title.schedule-failed": "스케줄이 실패함",
  "advice.schedule-failed":
    "콜백의 오류를 고치세요. 재시도를 모두 쓴 일회성 작업은 다시 실행되지 않으므로, 여전히 필요하면 새로 예약하세요.",
  "title.schedule-interrupted": "스케줄 실행이 중단됨",
  "advice.schedule-interrupted":
    "그 실행이 이미 영향을 남겼는지, 이후 실행이 이를 보완했는지 확인하세요. 종료할 때 스케줄러가 작업을 기다리게 하고, 작업에 시간 제한을 두세요.",
  "title.schedule-stuck": "스케줄 실행이 멈춰 있음",
  "advice.schedule-stuck":
    "작업에 시간 제한을 두고, 무엇을 기다리는지 확인하세요. 단지 느린 것이라면 간격을 늘리거나 실행이 겹치도록 허용하세요.",
  "title.schedule-overdue": "반복 스케줄이 멈춤",
  "advice.schedule-overdue":
    "마지막 실행이 멈췄는지, 알람이나 타이머가 덮어써졌는지, 취소 보고 없이 제거되었는지 확인하세요.",
  "title.stuck-run": "실행이 멈춰 있음",
  "advice.stuck-run":
    "열린 단계가 무엇을 기다리는지(풀리지 않는 잠금, 응답 없는 서버 등) 살펴보고 시간 제한을 두세요. 작업이 실제로 끝났다면 종료가 보고되지 않은 것입니다.",
  "title.tool-failing": "도구가 계속 실패함",
  "advice.tool-failing":
    "에이전트가 이 도구의 결과 없이 계속하므로 오류 없이도 답이 나빠질 수 있습니다. 도구를 고치거나, 모델이 잘못 호출한다면 설명을 고치세요.",
  "title.tool-loop": "도구가 반복해서 호출됨",
  "advice.tool-loop":
    "모델이 결과에서 필요한 것을 얻지 못하고 있습니다. 더 이상 없다거나 무엇을 바꿔야 하는지 도구가 분명히 알리게 하고, 실행의 단계 수를 제한하세요.",
  "title.truncated-output": "모델의 출력이 잘림",
  "advice.truncated-output":
    "출력 토큰 한도를 높이거나 더 적게 요청하세요. 이런 출력을 완전한 것처럼 파싱하거나 보여 주지 마세요.",
  "advice.truncated-output.paused":
    "응답이 완전하지 않습니다. 제공자가 요구하는 대로 이어 가세요. 다음 요청에 그 응답을 다시 보내거나 계속 토큰을 보내면 됩니다.",
  "title.unsupported-citation": "인용에 근거가 없음",
  "advice.unsupported-citation":
    "모델이 출처를 지어냈을 수 있습니다. 보여 주기 전에 이번 턴에 검색한 내용과 대조하세요. 이전 턴의 구절이라면 검색 스팬으로 보고하세요.",
  "advice.cache-miss.system":
    "바뀌는 내용(시각, ID 등)을 시스템 프롬프트에서 빼서 가장 새 메시지로 옮기세요.",
  "advice.cache-miss.tools": "매 호출에 같은 도구 정의를 같은 순서(예: 이름순)로 보내세요.",
  "advice.cache-miss.messages":
    "앞의 메시지는 보낸 그대로 두고 새 내용은 끝에 추가하세요. 오래된 메시지는 가끔, 한꺼번에 줄이세요.",
  "advice.cache-miss.messages.last": "캐시 마커를 바뀌는 내용 앞으로 옮기세요.",
  "advice.cache-miss.model":
    "모델마다 캐시가 따로 있습니다. 한 대화에는 한 모델을 쓰고, 부수 작업에는 짧은 프롬프트를 따로 주세요.",
  "advice.cache-miss.settings": "대화 내내 이 설정을 같게 유지하세요.",
  "advice.cache-miss.expired":
    "호출 간격을 줄이거나, 모델이 지원하면 더 긴 수명을 요청하세요. Anthropic은 cache_control의 ttl을 1h로, OpenAI는 prompt_cache_retention이나 prompt_cache_options로 지정합니다.",
  "advice.cache-miss.lookback":
    "Anthropic은 마커에서 끝나는 20개 블록 안에서만 캐시된 앞부분을 찾습니다. 이전 요청이 끝난 블록에 마커를 하나 더 두세요.",
  "advice.cache-miss.unknown":
    "게이트웨이가 요청을 바꾸거나 여러 계정이나 리전으로 분산하는지 확인하세요. OpenAI에서는 한 대화에 하나의 prompt_cache_key를 쓰세요. 캐시 진단을 켜면 Anthropic과 OpenAI가 원인을 알려 줍니다.",
  "advice.cache-miss.unmarked":
    "Anthropic은 표시된 부분만 캐시합니다. 요청이나 바뀌지 않는 마지막 블록에 cache_control을, Bedrock Converse API에서는 cachePoint를 추가하세요.",
  "advice.failure.quota":
    "계정의 할당량이나 크레딧이 소진되어 재시도해도 소용이 없습니다. 제공자에서 크레딧을 충전하거나 지출 한도를 높이거나, 다른 키를 쓰세요.",
  "advice.failure.rate":
    "요청이 속도 제한보다 빨랐습니다. 동시 요청을 줄이거나, Retry-After만큼 기다린 뒤 다시 시도하거나, 제공자에게 한도 상향을 요청하세요.",
  "advice.failure.key":
    "API 키가 거부되어 재시도해도 소용이 없습니다. 이 프로세스에 키가 있는지, 이 제공자와 기본 URL의 키인지, 이 모델을 쓸 권한이 있는지 확인하세요.",
  "advice.failure.model":
    "제공자가 이 모델이나 주소를 알지 못합니다. 모델 이름과 기본 URL, 모델이 종료되지 않았는지와 이 계정에서 쓸 수 있는지 확인하세요.",
  "advice.failure.context":
    "요청이 모델의 컨텍스트 창에 들어가지 않습니다. 도구 결과를 줄이거나 오래된 메시지를 버리거나 요약하세요. 실행의 컨텍스트 화면에 가장 큰 부분이 나옵니다.",
  "advice.failure.connection":
    "시간이 초과되었거나 연결에 실패했습니다. 주소, 네트워크, 프록시를 확인하세요. 작업이 느릴 뿐이라면 제한 시간을 늘리고, 일시적인 문제라면 재시도하세요.",
  "advice.failure.provider":
    "호출한 서비스가 실패했거나 과부하 상태입니다. 간격을 늘려 가며 재시도하거나 다른 모델이나 제공자로 대체하세요.",
  "advice.failure.blocked":
    "안전 필터, 가드레일 또는 모델이 이 요청이나 응답을 거부했으므로 같은 요청은 다시 실패할 가능성이 큽니다. 마지막 프롬프트와 도구 결과에서 원인을 찾으세요. 프로그램이 종료 사유를 확인해 사용자에게 알리거나 다른 모델로 넘어가게 하세요.",
  "advice.failure.malformed":
    "모델이 제공자가 받아들일 수 없는 도구 호출이나 답을 썼습니다. 그 응답은 쓰지 마세요. 다시 요청하면 대개 해결됩니다. 그래도 안 되면 도구의 스키마를 단순하게 하거나, 더 짧은 인수를 요청하거나, 더 강한 모델을 쓰세요.",
  "advice.failure.request":
    "모델 호출 자체가 실패했습니다. 오류에 이유가 있습니다. 요청과 설정, 도구를 이 모델이 받아들이는 것과 비교하세요.",
  "advice.failure.steps":
    "에이전트가 끝내기 전에 단계나 턴 한도에 도달했습니다. 마지막 단계들이 반복되는지와 그 이유를 살펴보세요. 진전이 있었을 때만 한도를 높이세요.",
  "advice.failure.tool":
    "도구의 오류로 실행이 끝났습니다. 모델이 준 인수를 확인하고 도구를 고치거나, 예외를 잡아 결과로 모델에 전달하세요.",
  "advice.failure.answer":
    "값을 파싱하거나 검증하지 못했으며, 모델의 답일 가능성이 높습니다. 마지막 응답을 읽어 보세요. 구조화된 출력을 요청하거나, 오류를 잡아 모델에 다시 물으세요.",
  "advice.failure.program":
    "프로그램 자체의 코드가 이 예외를 일으켰습니다. 그 줄부터 보세요. 그 줄이 모델의 답을 읽는다면 마지막 응답을 코드가 기대하는 것과 비교하세요.",
  "advice.failure.server":
    "이 실행을 만든 요청에 서버가 5xx 상태로 응답했습니다. 서버 로그에서 예외를 찾고, 핸들러가 마지막 응답을 어떻게 처리하는지 보세요.",
  "advice.failure.exit":
    "이 실행 직후 프로그램이 실패 종료 상태로 끝났습니다. 마지막 출력과 실행의 마지막 응답을 읽고 포기한 이유를 찾으세요.",
};
