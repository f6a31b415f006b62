package example.timetable.clock;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import org.junit.jupiter.api.DisplayName;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@DisplayName("A time of day")
class TimeTest {
    @Test
    @DisplayName("is read from text")
    void parses() {
        assertEquals(new Time(9, 5), Time.parse(" 9:05"));
        assertNotEquals(new Time(9, 6), Time.parse("9:05"));
        assertNotEquals(new Time(0, 0), "0:00");
    }

    @Test
    void mayBeAbsent() {
        assertNull(Time.parse(null));
    }

    @ParameterizedTest
    @ValueSource(strings = {"24:00", "7:60", "-1:30", "7"})
    void refuses(String text) {
        assertThrows(IllegalArgumentException.class, () -> Time.parse(text));
    }

    @Test
    void waitsPastMidnight() {
        assertEquals(20, new Time(23, 50).minutesUntil(new Time(0, 10)));
        assertEquals(0, new Time(8, 0).minutesUntil(new Time(8, 0)));
    }
}
