package example.timetable.clock;

/** A time of day, to the minute. */
public final class Time {
    private static final int MINUTES_A_DAY = 24 * 60;

    private final int hour;
    private final int minute;

    public Time(int hour, int minute) {
        if (hour < 0 || hour >= 24 || minute < 0 || minute >= 60) {
            throw new IllegalArgumentException("no such time: " + hour + ":" + minute);
        }
        this.hour = hour;
        this.minute = minute;
    }

    /** Reads a time like `9:05`. Gives null if there is no text. */
    public static Time parse(String text) {
        if (text == null) {
            return null;
        }
        String[] parts = text.trim().split(":");
        if (parts.length != 2) {
            throw new IllegalArgumentException("not a time: " + text);
        }
        return new Time(Integer.parseInt(parts[0]), Integer.parseInt(parts[1]));
    }

    /** The wait for another time, which may be tomorrow. */
    public int minutesUntil(Time later) {
        int wait = (later.hour - hour) * 60 + later.minute - minute;
        if (wait < 0) {
            wait += MINUTES_A_DAY;
        }
        return wait;
    }

    @Override
    public boolean equals(Object other) {
        if (!(other instanceof Time)) {
            return false;
        }
        Time time = (Time) other;
        return hour == time.hour && minute == time.minute;
    }

    @Override
    public int hashCode() {
        return hour * 60 + minute;
    }
}
