export const en = {};
export const ko = {};
export const zh = {};
