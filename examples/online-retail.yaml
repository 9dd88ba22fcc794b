# Online Retail, by Daqing Chen: a UK shop's invoices. https://archive.ics.uci.edu/dataset/352/online+retail
# Put this file beside the data. For the published workbook, write path: Online Retail.xlsx
name: online-retail

logs:
  path: online_retail.parquet
  columns: {user_id: CustomerID, item_id: StockCode, timestamp: InvoiceDate, value: Quantity}
  where: user_id is not null and value > 0   # no guest checkouts, no returns

split: {cutoff: 2011-10-01}
ties: first

models:
  popular: {kind: popularity}
  mf: {kind: als}
