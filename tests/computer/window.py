"""A real window for the desktop tests. It prints what happens to it, as lines of JSON."""

import json
import sys
import tkinter


def tell(*event):
    print(json.dumps(event), flush=True)


root = tkinter.Tk()
root.title(sys.argv[1])
root.geometry(sys.argv[2])
text = tkinter.StringVar()
text.trace_add("write", lambda *_: tell("text", text.get()))
entry = tkinter.Entry(root, textvariable=text, background=sys.argv[3])
entry.pack(fill="both", expand=True)
entry.focus_set()
for name in ("ButtonPress", "ButtonRelease"):
    root.bind(f"<{name}>", lambda e, name=name: tell(name, e.num, e.x_root, e.y_root))
for name in ("Control-s", "Return", "KeyRelease-Shift_L"):
    root.bind(f"<{name}>", lambda _, name=name: tell(name))
root.wait_visibility()
root.update()
tell("ready")
root.mainloop()
