# Every other setting has its default value too, from schema.py.
epochs: 80
