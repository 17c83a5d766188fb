package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/recoup/recoup/internal/testenv"
)

var screenshots = flag.String("screenshots", "", "save a picture of each page that a test looks at in this `directory`")

// browser is a tab of a real Chromium, on a user's monitor.
type browser struct {
	*user
	tab   context.Context
	width int64
}

// monitor starts `recoup ui`, and returns its link.
func (u *user) monitor() string {
	p := u.command("recoup", "ui").start()
	testenv.Eventually(u.t, "it prints a link", func() bool { return strings.HasSuffix(p.stdout.String(), "\n") })
	return strings.TrimSpace(p.stdout.String())
}

func (u *user) browse(link string) *browser { return u.browseAt(1200, link) }

func (u *user) browseAt(width int64, link string) *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testenv.Need(u.t, "chromium")), chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		// The browser's own calls home get no further than this.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(u.t.Context()), *patience)
	ctx, stop := chromedp.NewExecAllocator(ctx, options...)
	tab, _ := chromedp.NewContext(ctx)
	u.t.Cleanup(func() {
		_ = chromedp.Cancel(tab)
		stop()
		cancel()
	})
	b := &browser{u, tab, width}
	b.do(chromedp.EmulateViewport(width, 800), chromedp.Navigate(link))
	return b
}

// inNewTab opens a page beside this one, as if in a window that stays in view.
func (b *browser) inNewTab(link string) *browser {
	tab, closeTab := chromedp.NewContext(b.tab)
	b.t.Cleanup(closeTab)
	other := &browser{b.user, tab, b.width}
	other.do(chromedp.Navigate(link))
	testenv.Must(chromedp.Call(tab, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true}))(b.t)
	return other
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.tab, steps...); err != nil {
		b.t.Fatal(err)
	}
}

// value returns what a script gives, or "" while the page is being left.
func (b *browser) value(script string) string {
	value, _ := chromedp.Run(b.tab, chromedp.Evaluate[string]("String("+script+")"))
	return value
}

// shows waits until an element has the text. With no reload, that takes a live page.
func (b *browser) shows(selector, text string) {
	b.t.Helper()
	defer func() {
		if b.t.Failed() {
			b.t.Log(b.value("document.body.innerText"))
		}
	}()
	testenv.Eventually(b.t, selector+" shows "+text, func() bool {
		return b.value(fmt.Sprintf("[...document.querySelectorAll(%q)].some(e => e.innerText.includes(%q))", selector, text)) == "true"
	})
}

func (b *browser) lacks(selector string) {
	b.t.Helper()
	if found := b.value(fmt.Sprintf("document.querySelector(%q)?.outerHTML", selector)); found != "undefined" {
		b.t.Errorf("the page has %s: %s", selector, found)
	}
}

// wants waits until an expression holds.
func (b *browser) wants(expression string) {
	b.t.Helper()
	defer func() {
		if b.t.Failed() {
			b.t.Log(b.value("document.body.innerText.slice(-2000)"))
		}
	}()
	testenv.Eventually(b.t, expression, func() bool { return b.value("Boolean("+expression+")") == "true" })
}

// settles waits until a live page has connected, and takes answers.
func (b *browser) settles() {
	b.t.Helper()
	b.wants(`document.readyState === "complete" && (!document.querySelector("#link") || document.querySelector("#link.live")) &&
		!document.querySelector(".settling [data-decides], [aria-busy=true]")`)
}

// reach brings something to the middle of the screen.
func (b *browser) reach(selector string) {
	b.t.Helper()
	b.wants(fmt.Sprintf("document.querySelector(%q)?.checkVisibility()", selector))
	b.settles()
	b.value(fmt.Sprintf(`document.querySelector(%q).scrollIntoView({block: "center"})`, selector))
}

// click has the page click, since a live update could move things under the mouse. What is covered cannot be clicked.
func (b *browser) click(selector string) {
	b.t.Helper()
	b.reach(selector)
	b.wants(fmt.Sprintf(`(target => {
		target.scrollIntoView({block: "start"});
		const {x, y, width, height} = target.getBoundingClientRect();
		return target.contains(document.elementFromPoint(x + width / 2, y + height / 2)) && !target.click();
	})(document.querySelector(%q))`, selector))
}

// open clicks something that leads to another page, and waits for that.
func (b *browser) open(selector string) {
	b.t.Helper()
	b.reach(selector)
	b.value("window.isLeft = true")
	b.click(selector)
	b.wants("!window.isLeft")
}

// confirm unfolds an action, and presses its button.
func (b *browser) confirm(selector string) {
	b.t.Helper()
	if b.reach(selector); b.value(fmt.Sprintf("document.querySelector(%q).open", selector)) != "true" {
		b.click(selector + " summary")
	}
	b.click(selector + " button")
}

// fill replaces what a field holds. A text that ends in a carriage return is then sent.
func (b *browser) fill(selector, text string) {
	b.t.Helper()
	b.reach(selector)
	typed, sends := strings.CutSuffix(text, "\r")
	b.value(fmt.Sprintf(`(field => { field.focus(); field.value = %q; field.dispatchEvent(new Event("input", {bubbles: true})); })(document.querySelector(%q))`, typed, selector))
	if sends {
		b.do(chromedp.KeyEvent("\r"))
	}
}

// look checks the page's layout on a phone and on a desktop.
func (b *browser) look(name string) {
	b.t.Helper()
	defer b.do(chromedp.EmulateViewport(b.width, 800))
	for _, screen := range []struct {
		width  int64
		scheme string
	}{{360, "light"}, {360, "dark"}, {1200, "dark"}, {1200, "light"}} {
		b.do(chromedp.EmulateViewport(screen.width, 700))
		testenv.Must(chromedp.Call(b.tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}},
		}))(b.t)
		if b.value("document.documentElement.scrollWidth <= innerWidth") != "true" {
			b.t.Errorf("%s scrolls sideways at %d px", name, screen.width)
		}
		// A link in a sentence is as tall as its line, and a box to tick has its label.
		const small = `[...document.querySelectorAll("a:not(.markdown a), button, summary, select, input:not([type=checkbox]), label:has([type=checkbox])")].filter(e => e.checkVisibility() && e.offsetHeight < 44).map(e => e.outerHTML)`
		if found := b.value(small); screen.width < 400 && found != "" {
			b.t.Errorf("%s has targets under 44 px: %s", name, found)
		}
		if *screenshots != "" {
			picture := testenv.Must(chromedp.Run(b.tab, chromedp.FullScreenshot(100)))(b.t)
			testenv.Must(0, os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%d-%s.png", name, screen.width, screen.scheme)), picture, 0o644))(b.t)
		}
	}
}
