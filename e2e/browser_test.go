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
	tab context.Context
}

// monitor starts `recoup ui`, and returns its link.
func (u *user) monitor() string {
	p := u.command("recoup", "ui").start()
	testenv.Eventually(u.t, "it prints a link", func() bool { return strings.HasSuffix(p.stdout.String(), "\n") })
	return strings.TrimSpace(p.stdout.String())
}

func (u *user) browse(link string) *browser {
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
	b := &browser{u, tab}
	b.do(chromedp.EmulateViewport(1200, 800), chromedp.Navigate(link))
	return b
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

// press clicks something that leads to another page, once this one has stopped changing under the mouse.
func (b *browser) press(selector string) {
	b.t.Helper()
	b.shows("#link", "Live")
	testenv.Must(chromedp.RunResponse(b.tab, chromedp.Click(chromedp.CSS(selector))))(b.t)
}

// look checks the page's layout on a phone and on a desktop.
func (b *browser) look(name string) {
	b.t.Helper()
	for _, screen := range []struct {
		width  int64
		scheme string
	}{{360, "light"}, {1200, "dark"}, {1200, "light"}} {
		b.do(chromedp.EmulateViewport(screen.width, 700))
		testenv.Must(chromedp.Call(b.tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}},
		}))(b.t)
		if b.value("document.documentElement.scrollWidth <= innerWidth") != "true" {
			b.t.Errorf("%s scrolls sideways at %d px", name, screen.width)
		}
		const small = `[...document.querySelectorAll("a, button, summary, select, input")].filter(e => e.checkVisibility() && e.offsetHeight < 44).map(e => e.outerHTML)`
		if found := b.value(small); screen.width < 400 && found != "" {
			b.t.Errorf("%s has targets under 44 px: %s", name, found)
		}
		if *screenshots != "" {
			picture := testenv.Must(chromedp.Run(b.tab, chromedp.FullScreenshot(100)))(b.t)
			testenv.Must(0, os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%d-%s.png", name, screen.width, screen.scheme)), picture, 0o644))(b.t)
		}
	}
}
