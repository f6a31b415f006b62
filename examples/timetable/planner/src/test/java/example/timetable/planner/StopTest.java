package example.timetable.planner;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertNull;

import example.timetable.clock.Time;
import org.junit.Test;

public class StopTest {
    private final Stop stop = new Stop();

    @Test
    public void countsEachDepartureOnce() {
        assertEquals(2, stop.add(new String[] {"7:15", null, "7:15", "19:15"}));
        assertEquals(720, stop.meanInterval());
    }

    @Test
    public void findsTheNextBus() {
        stop.add(new String[] {"7:15", "12:00", "19:15"});
        assertEquals(new Time(12, 0), stop.next(new Time(7, 16)));
        assertEquals(new Time(7, 15), stop.next(new Time(22, 0)));
    }

    @Test
    public void mayHaveNoBuses() {
        assertNull(stop.next(new Time(7, 0)));
        assertEquals(0, stop.meanInterval());
    }
}
