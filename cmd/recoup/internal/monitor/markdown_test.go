package monitor

import (
	"strings"
	"testing"
)

func TestMarkdownLoadsAndRunsNothing(t *testing.T) {
	const tail = `" target="_blank" rel="noopener noreferrer">`
	for text, want := range map[string]string{
		"**a** <img src=x onerror=y>":       "<p><strong>a</strong> &lt;img src=x onerror=y&gt;</p>",
		"<script>\nx\n</script>":            "<p class=\"verbatim\">&lt;script&gt;\nx\n&lt;/script&gt;</p>",
		"![cat](https://x.test/c.png)":      `<p><a href="https://x.test/c.png` + tail + "cat</a></p>",
		"[a](javascript:alert(1))":          "<p>a (javascript:alert(1))</p>",
		"[a](/tasks/1/stop) [b](//x.test)":  "<p>a (/tasks/1/stop) b (//x.test)</p>",
		"<file:///etc/passwd> me@x.test":    "<p>file:///etc/passwd me@x.test</p>",
		`[a](<http://x.test/"onclick="y>)`:  `<p><a href="http://x.test/&#34;onclick=&#34;y` + tail + "a</a></p>",
		"a&#x202e;b":                        "<p>ab</p>",
		"```\"><b>\n<b>\n```":               "<pre><code>&lt;b&gt;\n</code></pre>",
		"```go\nreturn \"<b>\" // why\n```": `<pre><code><span class="keyword">return</span> <span class="string">&#34;&lt;b&gt;&#34;</span> <span class="comment">// why</span>`,
	} {
		if got := string(markdown(text)); !strings.HasPrefix(got, want) {
			t.Errorf("%q became %s, want %s", text, got, want)
		}
	}
}
