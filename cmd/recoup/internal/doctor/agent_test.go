package doctor

import "testing"

func TestSatisfiesReadsNPMsRanges(t *testing.T) {
	for wanted, want := range map[string]bool{
		">=20":                      true,
		">= 20.0.0":                 true,
		"*":                         true,
		"20.x":                      true,
		">=18 <21":                  true,
		"18 - 20":                   true,
		"^18.19.0 || ^20.5 || >=22": true,
		">=22":                      false,
		">20":                       false,
		"~20.19":                    false,
		"^22.22.2 || >=26.0.0":      false,
	} {
		if got, err := satisfies("20.20.2", wanted); got != want || err != nil {
			t.Errorf("%q: got %v (%v), want %v", wanted, got, err, want)
		}
	}
	if _, err := satisfies("20.20.2", "the latest"); err == nil {
		t.Error("words passed for a range")
	}
}
