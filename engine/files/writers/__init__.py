"""Export of tables as CSV files and Excel workbooks."""
