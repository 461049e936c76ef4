# The paper's network at full size. Every setting has its default value, from schema.py.
