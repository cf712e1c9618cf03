export const en = {
  "messages.translated": "{n} message|{n} messages",
  "messages.isTranslation":
    "The request was not recorded. These are the messages that the program, its framework or its log reported, and may be a translation: blocks can be missing or in another order.",
  "sent.items": "{n} item sent|{n} items sent",
  "sent.someEarlier": "Show {more} of {n} earlier messages",
  "sent.notShown": "… {n} message not shown|… {n} messages not shown",
  "sent.emptyText": "empty text",
  "sent.onlySpace": "only white space",
  "sent.emptyList": "empty {name}",
  "sent.pointsAt": "The error points at",
  "search.hint": 'Words in any order. Put an exact phrase in "quotes".',
};
export const ko = {
  "messages.translated": "메시지 {n}개",
  "messages.isTranslation":
    "요청은 기록되지 않았습니다. 프로그램, 프레임워크 또는 로그가 보고한 메시지이며 변환된 것일 수 있습니다. 블록이 빠졌거나 순서가 다를 수 있습니다.",
  "sent.items": "보낸 항목 {n}개",
  "sent.someEarlier": "앞의 메시지 {n}개 중 {more}개 보기",
  "sent.notShown": "… 표시하지 않은 메시지 {n}개",
  "sent.emptyText": "빈 텍스트",
  "sent.onlySpace": "공백뿐",
  "sent.emptyList": "빈 {name}",
  "sent.pointsAt": "오류가 가리키는 곳:",
  "search.hint": '단어 순서는 상관없습니다. 정확한 구절은 "따옴표"로 묶으세요.',
};
export const zh = {
  "messages.translated": "{n} 条消息",
  "messages.isTranslation":
    "未记录请求本身。这些是程序、框架或日志报告的消息，可能经过转换：内容块可能缺失或顺序不同。",
  "sent.items": "发送了 {n} 项",
  "sent.someEarlier": "显示之前 {n} 条消息中的 {more} 条",
  "sent.notShown": "… 未显示 {n} 条消息",
  "sent.emptyText": "空文本",
  "sent.onlySpace": "只有空白",
  "sent.emptyList": "空的 {name}",
  "sent.pointsAt": "错误指向",
  "search.hint": '词语顺序不限。精确短语请加"引号"。',
};
