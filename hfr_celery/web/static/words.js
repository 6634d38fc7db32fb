// Times and numbers as people read them, in the browser's time zone.

export const number = (value) => value.toLocaleString("en");
export const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const nodeName = (node) => node || "(no node)";

export function span(exactSeconds) {
  const seconds = Math.max(0, Math.round(exactSeconds));
  if (seconds < 120) return `${seconds} s`;
  const hours = Math.floor(seconds / 3600);
  const minutes = Math.floor(seconds / 60) % 60;
  if (hours >= 48) return `${Math.floor(hours / 24)} d ${hours % 24} h`;
  return hours ? `${hours} h ${minutes} min` : `${minutes} min`;
}

function timeFormat(options) {
  const format = new Intl.DateTimeFormat("en-GB", options);
  return (time) => format.format(time * 1000);
}

const DAY = { weekday: "short", day: "numeric", month: "short" };
const MINUTE = { hour: "2-digit", minute: "2-digit" };
export const day = timeFormat(DAY);
export const minute = timeFormat(MINUTE);
export const second = timeFormat({ ...MINUTE, second: "2-digit" });
export const moment = (time) => `${day(time)}, ${minute(time)}`;
export const exactMoment = (time) => `${day(time)}, ${second(time)}`;
