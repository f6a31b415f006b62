package example.timetable.planner;

import example.timetable.clock.Time;
import java.util.HashSet;
import java.util.Set;

/** A bus stop and its daily departures. */
public final class Stop {
    private final Set<Time> departures = new HashSet<>();

    /** Gives how many were new. A null stands for a bus that does not call here. */
    public int add(String[] column) {
        int added = 0;
        for (int row = 0; row < column.length; row++) {
            Time time = Time.parse(column[row]);
            if (time != null && departures.add(time)) {
                added++;
            }
        }
        return added;
    }

    /** Null if no bus leaves from here. */
    public Time next(Time now) {
        Time best = null;
        for (Time departure : departures) {
            if (best == null || now.minutesUntil(departure) < now.minutesUntil(best)) {
                best = departure;
            }
        }
        return best;
    }

    /** In minutes, or 0 if no bus leaves from here. */
    public int meanInterval() {
        int buses = departures.size();
        if (buses == 0) {
            return 0;
        }
        return 24 * 60 / buses;
    }
}
