package diagnose

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	// Claude writes "resets 6:22pm (UTC)" or "resets Jan 3, 6pm (Europe/Paris)", and
	// Codex "try again at 6:22 PM" or "try again at Jan 3rd, 2027 6:22 PM".
	resetClock = regexp.MustCompile(`(?i)(?:resets(?: at| on)?|try again at) ` +
		`(?:(?P<month>[a-z]{3}) (?P<day>\d{1,2})(?:st|nd|rd|th)?,? (?:(?P<year>\d{4}),? )?(?:at )?)?` +
		`(?P<hour>\d{1,2})(?::(?P<minute>\d\d))?[\s\x{202f}]?(?P<half>[ap]m)\b(?: \((?P<zone>[\w/+-]+)\))?`)

	// Providers write "try again in 1m20s", "retry in 23.5s" or "try again in 2 hours 3 minutes".
	resetDelay = regexp.MustCompile(`(?i)(?:try again|retry|resets?) (?:in|after) ((?:\d[\d.]* ?[a-z]+(?:,? (?:and )?)?)+)`)
	delayPart  = regexp.MustCompile(`(?i)(\d[\d.]*) ?([a-z]+)`)
)

var units = map[string]time.Duration{
	"ms": time.Millisecond,
	"s":  time.Second, "sec": time.Second, "second": time.Second,
	"m": time.Minute, "min": time.Minute, "minute": time.Minute,
	"h": time.Hour, "hour": time.Hour,
	"d": 24 * time.Hour, "day": 24 * time.Hour,
}

// resetTime returns when a limit ends by an agent's words, or zero if they do not say.
func resetTime(said string, now time.Time) time.Time {
	if match := resetClock.FindStringSubmatch(said); match != nil {
		return byClock(match, now)
	}
	if match := resetDelay.FindStringSubmatch(said); match != nil {
		return byDelay(match[1], now)
	}
	return time.Time{}
}

// justPast is how long ago a time can be and still mean the latest one, not the
// next. Agents leave out the seconds, and their message takes time to arrive.
const justPast = 5 * time.Minute

func byClock(match []string, now time.Time) time.Time {
	part := func(name, otherwise string) string {
		if text := match[resetClock.SubexpIndex(name)]; text != "" {
			return text
		}
		return otherwise
	}
	if name := part("zone", ""); name != "" {
		zone, err := time.LoadLocation(name)
		if err != nil {
			return time.Time{} // No time is better than one that is hours out.
		}
		now = now.In(zone)
	}
	clock, err := time.Parse("3:04PM", part("hour", "")+":"+part("minute", "00")+strings.ToUpper(part("half", "")))
	if err != nil {
		return time.Time{}
	}

	// A time with no date is the next such time, and likewise a date with no year.
	earliest := now.Add(-justPast)
	year, month, day := earliest.Date()
	if part("month", "") != "" {
		date, err := time.Parse("Jan 2 2006", part("month", "")+" "+part("day", "")+" "+part("year", strconv.Itoa(year)))
		if err != nil {
			return time.Time{}
		}
		year, month, day = date.Date()
	}
	reset := time.Date(year, month, day, clock.Hour(), clock.Minute(), 0, 0, now.Location())
	switch {
	case !reset.Before(earliest) || part("year", "") != "":
		return reset
	case part("month", "") != "":
		return reset.AddDate(1, 0, 0)
	}
	return reset.AddDate(0, 0, 1)
}

func byDelay(text string, now time.Time) time.Time {
	const longest = 366 * 24 * time.Hour
	var nanoseconds float64
	for _, part := range delayPart.FindAllStringSubmatch(text, -1) {
		name := strings.ToLower(part[2])
		unit, known := units[name]
		if !known {
			unit, known = units[strings.TrimSuffix(name, "s")]
		}
		count, err := strconv.ParseFloat(part[1], 64)
		if !known || err != nil {
			return time.Time{}
		}
		nanoseconds += count * float64(unit)
	}
	if nanoseconds > float64(longest) {
		return time.Time{}
	}
	return now.Add(time.Duration(nanoseconds))
}
