export const en = {
  "run.unfold": "show {n} folded",
  "run.fold": "fold {n}",
  "run.foldHint":
    "A framework's own steps are folded: middleware hooks, routing and wrappers. One that failed, is stuck or was slow always shows.",
  "run.plumbing": "the framework's own",
  "chat.continued": "(continued)",
  "chat.conversation": "Conversation {n}",
  "banners.expand": "Show all {n} notices in full",
  "banners.collapse": "Shorten the notices",
};
export const ko = {
  "run.unfold": "접힌 {n}개 보기",
  "run.fold": "{n}개 접기",
  "run.foldHint":
    "미들웨어 훅, 라우팅, 래퍼 등 프레임워크 자체의 단계는 접어 둡니다. 실패했거나 멈췄거나 느렸던 단계는 항상 표시합니다.",
  "run.plumbing": "프레임워크 자체의 단계",
  "chat.continued": "(계속)",
  "chat.conversation": "대화 {n}",
  "banners.expand": "알림 {n}개 모두 펼치기",
  "banners.collapse": "알림 줄이기",
};
export const zh = {
  "run.unfold": "显示折叠的 {n} 个",
  "run.fold": "折叠 {n} 个",
  "run.foldHint":
    "框架自身的步骤（中间件钩子、路由和包装层）会被折叠。失败、卡住或耗时较长的步骤始终显示。",
  "run.plumbing": "框架自身的步骤",
  "chat.continued": "（续）",
  "chat.conversation": "对话 {n}",
  "banners.expand": "完整显示全部 {n} 条通知",
  "banners.collapse": "收起通知",
};
