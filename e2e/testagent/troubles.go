package main

import (
	"flag"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

var (
	resumes = flag.Bool("resumes", false, "when asked to go on, begin the user's last prompt again")
	account = flag.String("account", "", "refuse prompts by `FILE`: until the second that it names, or if it says credit, for lack of that")
	chaos   = flag.Uint64("chaos", 0, "with this `seed`, crash, stall, overload and reach limits at random, a few times for each task")
)

// isFirstTime is true once for each name, also across the agent's restarts.
func isFirstTime(name string) bool {
	return os.Mkdir(filepath.Join(os.Getenv("HOME"), "once-"+name), 0o700) == nil
}

// lastPrompt returns the user's last words in a recap.
func lastPrompt(recap string) string {
	last := recap[strings.LastIndex(recap, "\nUser: ")+len("\nUser: "):]
	last, _, _ = strings.Cut(last, "\n\n")
	return last
}

func failure(kind string) object {
	return object{"error": object{"code": -32603, "message": "Internal error", "data": object{"errorKind": kind}}}
}

// limitUntil reports a usage limit as Claude does.
func (a *agent) limitUntil(second int64) object {
	limit := object{"status": "rejected", "resetsAt": second}
	a.update(object{"sessionUpdate": "usage_update", "used": 0, "size": 1, "_meta": object{"_claude/rateLimit": limit}})
	return failure("rate_limit")
}

// refusal returns the answer to a prompt that the account is not good for, or nil. Each is noted beside the file.
func (a *agent) refusal() object {
	text, _ := os.ReadFile(*account) // With no such file, all is well.
	second, _ := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	switch {
	case strings.HasPrefix(string(text), "credit"):
		appendLine(*account+".refused", "credit")
		return failure("billing_error")
	case second > time.Now().Unix():
		appendLine(*account+".refused", "limit")
		return a.limitUntil(second)
	}
	return nil
}

func appendLine(path, line string) {
	log, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	must(err)
	_, err = fmt.Fprintln(log, line)
	must(err)
	must(log.Close())
}

// mishap may end the turn after an order to write. The same order does so only once.
func (a *agent) mishap(order string) (answer object, ends bool) {
	if *chaos == 0 || !strings.HasPrefix(order, "write") {
		return nil, false
	}
	hash := fnv.New64a()
	fmt.Fprint(hash, order)
	r := rand.New(rand.NewPCG(*chaos, hash.Sum64()))
	if r.IntN(2) == 0 || !isFirstTime(fmt.Sprint(hash.Sum64())) {
		return nil, false
	}
	switch r.IntN(4) {
	case 0:
		a.obey("crash", "")
	case 1:
		return a.ending("hang", "")
	case 2:
		return failure("overloaded"), true
	}
	return a.limitUntil(time.Now().Unix() + 2), true
}

// spend reports the conversation's cost so far, as Claude does.
func (a *agent) spend(dollars string) {
	amount, err := strconv.ParseFloat(dollars, 64)
	must(err)
	a.cost += amount
	a.update(object{"sessionUpdate": "usage_update", "used": 1, "size": 2, "cost": object{"amount": a.cost, "currency": "USD"}})
}
