#include "frontend/pages/page.h"

#include <string.h>

static const char shared_style[] =
    ":root{color-scheme:light dark;--paper:#fff;--ink:#1c2128;--faint:#5d6673;--rule:#dde1e6;"
    "--c0:#2a6fdb;--c1:#e0701a;--c2:#1d9a6c;--c3:#cf3e53;--c4:#8a5cd0;--c5:#9a7b1c;--c6:#d257a8;--c7:#2399ad}\n"
    "@media(prefers-color-scheme:dark){:root{--paper:#15181d;--ink:#e3e6ea;--faint:#9aa3af;--rule:#343a43}}\n"
    "body{max-width:76rem;margin:0 auto;padding:1rem 1.25rem 3rem;background:var(--paper);color:var(--ink);"
    "font:15px/1.45 system-ui,sans-serif}\n"
    "h1,h2,h3{overflow-wrap:anywhere}h1{font-size:1.5rem}h2{font-size:1.15rem;margin-top:2rem}"
    "h3{font-size:1rem;margin:0 0 .25rem}p{color:var(--faint)}\n"
    "table{display:block;overflow-x:auto;border-collapse:collapse;font-variant-numeric:tabular-nums}\n"
    "th,td{padding:.3rem .8rem;border-bottom:1px solid var(--rule);text-align:right}"
    "th:first-child,td:first-child{padding-left:0;text-align:left}\n"
    "svg{display:block;max-width:100%}svg text{fill:var(--faint);font-size:12px}\n";

void dsc_page_begin(dsc_text *out, const char *title, const char *style) {
    dsc_text_add(out, "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                      "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n"
                      "<meta http-equiv=\"Content-Security-Policy\" "
                      "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n");
    dsc_page_element(out, "title", title);
    dsc_text_printf(out, "\n<style>\n%s%s</style>\n", shared_style, style);
    dsc_page_element(out, "h1", title);
    dsc_text_add(out, "\n");
}

void dsc_page_end(dsc_text *out) { dsc_text_add(out, "<p>Written by dsc " DSC_VERSION ".</p>\n</html>\n"); }

void dsc_page_text(dsc_text *out, const char *text) {
    for (; *text; text++) {
        if (strchr("&<>\"'", *text))
            dsc_text_printf(out, "&#%d;", *text);
        else if ((unsigned char)*text < ' ' && *text != '\n' && *text != '\t')
            dsc_text_add(out, "&#xFFFD;");
        else
            dsc_text_append(out, text, 1);
    }
}

void dsc_page_element(dsc_text *out, const char *tag, const char *text) {
    dsc_text_printf(out, "<%s>", tag);
    dsc_page_text(out, text);
    dsc_text_printf(out, "</%s>", tag);
}
