export interface Stop {
  name: string;
  /** Minutes from the stop before. */
  minutes: number;
}

export function duration(stops: Stop[]): number {
  let total = 0;
  for (const stop of stops) {
    total += stop.minutes;
  }
  return total;
}

export function averageLeg(stops: Stop[]): number {
  const legs: number = Math.max(stops.length - 1, 0);
  if (legs === 0) {
    return 0;
  }
  return duration(stops) / legs;
}

/** When a bus that leaves at `start` is at each stop. */
export function arrivals(stops: Stop[], start: number): number[] {
  const times: number[] = [];
  let time = start;
  for (let i = 0; i < stops.length; i++) {
    time += stops[i].minutes;
    times.push(time);
  }
  return times;
}

export function terminus(stops: Stop[]): string {
  if (stops.length === 0) {
    throw new RangeError("a route needs a stop");
  }
  return stops[stops.length - 1].name;
}
