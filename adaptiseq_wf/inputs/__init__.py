"""Readers of what users hand us: lists, tables, workbooks, manifests and configs."""
