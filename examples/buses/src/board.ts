export interface Departure {
  line: string;
  minute: number;
}

const MINUTES_IN_DAY = 24 * 60;

/** The departures of one stop, earliest first. */
export class Board {
  private readonly departures: Departure[] = [];

  add(line: string, minute: number): void {
    if (minute < 0 || minute >= MINUTES_IN_DAY) {
      throw new RangeError(`${minute} is not a minute of the day`);
    }
    this.departures.push({ line, minute });
    this.departures.sort((a, b) => a.minute - b.minute);
  }

  cancel(line: string): void {
    const index = this.departures.findIndex((it) => it.line === line);
    if (index >= 0) {
      this.departures.splice(index, 1);
    }
  }

  next(now: number): Departure | undefined {
    return this.departures.find((it) => it.minute >= now);
  }

  announce(now: number): string {
    const departure = this.next(now);
    if (departure === undefined) {
      return "No more buses today";
    }
    return `${departure.line} in ${departure.minute - now} min`;
  }
}
