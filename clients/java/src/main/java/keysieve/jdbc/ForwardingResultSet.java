package keysieve.jdbc;

import java.io.InputStream;
import java.io.Reader;
import java.math.BigDecimal;
import java.net.URL;
import java.sql.Array;
import java.sql.Blob;
import java.sql.Clob;
import java.sql.Date;
import java.sql.NClob;
import java.sql.Ref;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.RowId;
import java.sql.SQLException;
import java.sql.SQLType;
import java.sql.SQLWarning;
import java.sql.SQLXML;
import java.sql.Time;
import java.sql.Timestamp;
import java.util.Calendar;
import java.util.Map;

/** Passes each call on. A reflective proxy would slow a large result by a tenth. */
abstract class ForwardingResultSet implements ResultSet {
  final ResultSet real;

  ForwardingResultSet(ResultSet real) {
    this.real = real;
  }

  @Override
  public boolean next() throws SQLException {
    return real.next();
  }

  @Override
  public void close() throws SQLException {
    real.close();
  }

  @Override
  public boolean wasNull() throws SQLException {
    return real.wasNull();
  }

  @Override
  public String getString(int a) throws SQLException {
    return real.getString(a);
  }

  @Override
  public String getString(String a) throws SQLException {
    return real.getString(a);
  }

  @Override
  public boolean getBoolean(int a) throws SQLException {
    return real.getBoolean(a);
  }

  @Override
  public boolean getBoolean(String a) throws SQLException {
    return real.getBoolean(a);
  }

  @Override
  public byte getByte(int a) throws SQLException {
    return real.getByte(a);
  }

  @Override
  public byte getByte(String a) throws SQLException {
    return real.getByte(a);
  }

  @Override
  public short getShort(int a) throws SQLException {
    return real.getShort(a);
  }

  @Override
  public short getShort(String a) throws SQLException {
    return real.getShort(a);
  }

  @Override
  public int getInt(int a) throws SQLException {
    return real.getInt(a);
  }

  @Override
  public int getInt(String a) throws SQLException {
    return real.getInt(a);
  }

  @Override
  public long getLong(int a) throws SQLException {
    return real.getLong(a);
  }

  @Override
  public long getLong(String a) throws SQLException {
    return real.getLong(a);
  }

  @Override
  public float getFloat(int a) throws SQLException {
    return real.getFloat(a);
  }

  @Override
  public float getFloat(String a) throws SQLException {
    return real.getFloat(a);
  }

  @Override
  public double getDouble(int a) throws SQLException {
    return real.getDouble(a);
  }

  @Override
  public double getDouble(String a) throws SQLException {
    return real.getDouble(a);
  }

  @Deprecated
  @Override
  public BigDecimal getBigDecimal(int a, int b) throws SQLException {
    return real.getBigDecimal(a, b);
  }

  @Deprecated
  @Override
  public BigDecimal getBigDecimal(String a, int b) throws SQLException {
    return real.getBigDecimal(a, b);
  }

  @Override
  public BigDecimal getBigDecimal(int a) throws SQLException {
    return real.getBigDecimal(a);
  }

  @Override
  public BigDecimal getBigDecimal(String a) throws SQLException {
    return real.getBigDecimal(a);
  }

  @Override
  public byte[] getBytes(int a) throws SQLException {
    return real.getBytes(a);
  }

  @Override
  public byte[] getBytes(String a) throws SQLException {
    return real.getBytes(a);
  }

  @Override
  public Date getDate(int a) throws SQLException {
    return real.getDate(a);
  }

  @Override
  public Date getDate(String a) throws SQLException {
    return real.getDate(a);
  }

  @Override
  public Date getDate(int a, Calendar b) throws SQLException {
    return real.getDate(a, b);
  }

  @Override
  public Date getDate(String a, Calendar b) throws SQLException {
    return real.getDate(a, b);
  }

  @Override
  public Time getTime(int a) throws SQLException {
    return real.getTime(a);
  }

  @Override
  public Time getTime(String a) throws SQLException {
    return real.getTime(a);
  }

  @Override
  public Time getTime(int a, Calendar b) throws SQLException {
    return real.getTime(a, b);
  }

  @Override
  public Time getTime(String a, Calendar b) throws SQLException {
    return real.getTime(a, b);
  }

  @Override
  public Timestamp getTimestamp(int a) throws SQLException {
    return real.getTimestamp(a);
  }

  @Override
  public Timestamp getTimestamp(String a) throws SQLException {
    return real.getTimestamp(a);
  }

  @Override
  public Timestamp getTimestamp(int a, Calendar b) throws SQLException {
    return real.getTimestamp(a, b);
  }

  @Override
  public Timestamp getTimestamp(String a, Calendar b) throws SQLException {
    return real.getTimestamp(a, b);
  }

  @Override
  public InputStream getAsciiStream(int a) throws SQLException {
    return real.getAsciiStream(a);
  }

  @Override
  public InputStream getAsciiStream(String a) throws SQLException {
    return real.getAsciiStream(a);
  }

  @Deprecated
  @Override
  public InputStream getUnicodeStream(int a) throws SQLException {
    return real.getUnicodeStream(a);
  }

  @Deprecated
  @Override
  public InputStream getUnicodeStream(String a) throws SQLException {
    return real.getUnicodeStream(a);
  }

  @Override
  public InputStream getBinaryStream(int a) throws SQLException {
    return real.getBinaryStream(a);
  }

  @Override
  public InputStream getBinaryStream(String a) throws SQLException {
    return real.getBinaryStream(a);
  }

  @Override
  public SQLWarning getWarnings() throws SQLException {
    return real.getWarnings();
  }

  @Override
  public void clearWarnings() throws SQLException {
    real.clearWarnings();
  }

  @Override
  public String getCursorName() throws SQLException {
    return real.getCursorName();
  }

  @Override
  public ResultSetMetaData getMetaData() throws SQLException {
    return real.getMetaData();
  }

  @Override
  public Object getObject(int a) throws SQLException {
    return real.getObject(a);
  }

  @Override
  public Object getObject(String a) throws SQLException {
    return real.getObject(a);
  }

  @Override
  public Object getObject(int a, Map<String, Class<?>> b) throws SQLException {
    return real.getObject(a, b);
  }

  @Override
  public Object getObject(String a, Map<String, Class<?>> b) throws SQLException {
    return real.getObject(a, b);
  }

  @Override
  public <T> T getObject(int a, Class<T> b) throws SQLException {
    return real.getObject(a, b);
  }

  @Override
  public <T> T getObject(String a, Class<T> b) throws SQLException {
    return real.getObject(a, b);
  }

  @Override
  public int findColumn(String a) throws SQLException {
    return real.findColumn(a);
  }

  @Override
  public Reader getCharacterStream(int a) throws SQLException {
    return real.getCharacterStream(a);
  }

  @Override
  public Reader getCharacterStream(String a) throws SQLException {
    return real.getCharacterStream(a);
  }

  @Override
  public boolean isBeforeFirst() throws SQLException {
    return real.isBeforeFirst();
  }

  @Override
  public boolean isAfterLast() throws SQLException {
    return real.isAfterLast();
  }

  @Override
  public boolean isFirst() throws SQLException {
    return real.isFirst();
  }

  @Override
  public boolean isLast() throws SQLException {
    return real.isLast();
  }

  @Override
  public void beforeFirst() throws SQLException {
    real.beforeFirst();
  }

  @Override
  public void afterLast() throws SQLException {
    real.afterLast();
  }

  @Override
  public boolean first() throws SQLException {
    return real.first();
  }

  @Override
  public boolean last() throws SQLException {
    return real.last();
  }

  @Override
  public int getRow() throws SQLException {
    return real.getRow();
  }

  @Override
  public boolean absolute(int a) throws SQLException {
    return real.absolute(a);
  }

  @Override
  public boolean relative(int a) throws SQLException {
    return real.relative(a);
  }

  @Override
  public boolean previous() throws SQLException {
    return real.previous();
  }

  @Override
  public void setFetchDirection(int a) throws SQLException {
    real.setFetchDirection(a);
  }

  @Override
  public int getFetchDirection() throws SQLException {
    return real.getFetchDirection();
  }

  @Override
  public void setFetchSize(int a) throws SQLException {
    real.setFetchSize(a);
  }

  @Override
  public int getFetchSize() throws SQLException {
    return real.getFetchSize();
  }

  @Override
  public int getType() throws SQLException {
    return real.getType();
  }

  @Override
  public int getConcurrency() throws SQLException {
    return real.getConcurrency();
  }

  @Override
  public boolean rowUpdated() throws SQLException {
    return real.rowUpdated();
  }

  @Override
  public boolean rowInserted() throws SQLException {
    return real.rowInserted();
  }

  @Override
  public boolean rowDeleted() throws SQLException {
    return real.rowDeleted();
  }

  @Override
  public void updateNull(int a) throws SQLException {
    real.updateNull(a);
  }

  @Override
  public void updateNull(String a) throws SQLException {
    real.updateNull(a);
  }

  @Override
  public void updateBoolean(int a, boolean b) throws SQLException {
    real.updateBoolean(a, b);
  }

  @Override
  public void updateBoolean(String a, boolean b) throws SQLException {
    real.updateBoolean(a, b);
  }

  @Override
  public void updateByte(int a, byte b) throws SQLException {
    real.updateByte(a, b);
  }

  @Override
  public void updateByte(String a, byte b) throws SQLException {
    real.updateByte(a, b);
  }

  @Override
  public void updateShort(int a, short b) throws SQLException {
    real.updateShort(a, b);
  }

  @Override
  public void updateShort(String a, short b) throws SQLException {
    real.updateShort(a, b);
  }

  @Override
  public void updateInt(int a, int b) throws SQLException {
    real.updateInt(a, b);
  }

  @Override
  public void updateInt(String a, int b) throws SQLException {
    real.updateInt(a, b);
  }

  @Override
  public void updateLong(int a, long b) throws SQLException {
    real.updateLong(a, b);
  }

  @Override
  public void updateLong(String a, long b) throws SQLException {
    real.updateLong(a, b);
  }

  @Override
  public void updateFloat(int a, float b) throws SQLException {
    real.updateFloat(a, b);
  }

  @Override
  public void updateFloat(String a, float b) throws SQLException {
    real.updateFloat(a, b);
  }

  @Override
  public void updateDouble(int a, double b) throws SQLException {
    real.updateDouble(a, b);
  }

  @Override
  public void updateDouble(String a, double b) throws SQLException {
    real.updateDouble(a, b);
  }

  @Override
  public void updateBigDecimal(int a, BigDecimal b) throws SQLException {
    real.updateBigDecimal(a, b);
  }

  @Override
  public void updateBigDecimal(String a, BigDecimal b) throws SQLException {
    real.updateBigDecimal(a, b);
  }

  @Override
  public void updateString(int a, String b) throws SQLException {
    real.updateString(a, b);
  }

  @Override
  public void updateString(String a, String b) throws SQLException {
    real.updateString(a, b);
  }

  @Override
  public void updateBytes(int a, byte[] b) throws SQLException {
    real.updateBytes(a, b);
  }

  @Override
  public void updateBytes(String a, byte[] b) throws SQLException {
    real.updateBytes(a, b);
  }

  @Override
  public void updateDate(int a, Date b) throws SQLException {
    real.updateDate(a, b);
  }

  @Override
  public void updateDate(String a, Date b) throws SQLException {
    real.updateDate(a, b);
  }

  @Override
  public void updateTime(int a, Time b) throws SQLException {
    real.updateTime(a, b);
  }

  @Override
  public void updateTime(String a, Time b) throws SQLException {
    real.updateTime(a, b);
  }

  @Override
  public void updateTimestamp(int a, Timestamp b) throws SQLException {
    real.updateTimestamp(a, b);
  }

  @Override
  public void updateTimestamp(String a, Timestamp b) throws SQLException {
    real.updateTimestamp(a, b);
  }

  @Override
  public void updateAsciiStream(int a, InputStream b, int c) throws SQLException {
    real.updateAsciiStream(a, b, c);
  }

  @Override
  public void updateAsciiStream(String a, InputStream b, int c) throws SQLException {
    real.updateAsciiStream(a, b, c);
  }

  @Override
  public void updateAsciiStream(int a, InputStream b, long c) throws SQLException {
    real.updateAsciiStream(a, b, c);
  }

  @Override
  public void updateAsciiStream(String a, InputStream b, long c) throws SQLException {
    real.updateAsciiStream(a, b, c);
  }

  @Override
  public void updateAsciiStream(int a, InputStream b) throws SQLException {
    real.updateAsciiStream(a, b);
  }

  @Override
  public void updateAsciiStream(String a, InputStream b) throws SQLException {
    real.updateAsciiStream(a, b);
  }

  @Override
  public void updateBinaryStream(int a, InputStream b, int c) throws SQLException {
    real.updateBinaryStream(a, b, c);
  }

  @Override
  public void updateBinaryStream(String a, InputStream b, int c) throws SQLException {
    real.updateBinaryStream(a, b, c);
  }

  @Override
  public void updateBinaryStream(int a, InputStream b, long c) throws SQLException {
    real.updateBinaryStream(a, b, c);
  }

  @Override
  public void updateBinaryStream(String a, InputStream b, long c) throws SQLException {
    real.updateBinaryStream(a, b, c);
  }

  @Override
  public void updateBinaryStream(int a, InputStream b) throws SQLException {
    real.updateBinaryStream(a, b);
  }

  @Override
  public void updateBinaryStream(String a, InputStream b) throws SQLException {
    real.updateBinaryStream(a, b);
  }

  @Override
  public void updateCharacterStream(int a, Reader b, int c) throws SQLException {
    real.updateCharacterStream(a, b, c);
  }

  @Override
  public void updateCharacterStream(String a, Reader b, int c) throws SQLException {
    real.updateCharacterStream(a, b, c);
  }

  @Override
  public void updateCharacterStream(int a, Reader b, long c) throws SQLException {
    real.updateCharacterStream(a, b, c);
  }

  @Override
  public void updateCharacterStream(String a, Reader b, long c) throws SQLException {
    real.updateCharacterStream(a, b, c);
  }

  @Override
  public void updateCharacterStream(int a, Reader b) throws SQLException {
    real.updateCharacterStream(a, b);
  }

  @Override
  public void updateCharacterStream(String a, Reader b) throws SQLException {
    real.updateCharacterStream(a, b);
  }

  @Override
  public void updateObject(int a, Object b, int c) throws SQLException {
    real.updateObject(a, b, c);
  }

  @Override
  public void updateObject(int a, Object b) throws SQLException {
    real.updateObject(a, b);
  }

  @Override
  public void updateObject(String a, Object b, int c) throws SQLException {
    real.updateObject(a, b, c);
  }

  @Override
  public void updateObject(String a, Object b) throws SQLException {
    real.updateObject(a, b);
  }

  @Override
  public void updateObject(int a, Object b, SQLType c, int d) throws SQLException {
    real.updateObject(a, b, c, d);
  }

  @Override
  public void updateObject(String a, Object b, SQLType c, int d) throws SQLException {
    real.updateObject(a, b, c, d);
  }

  @Override
  public void updateObject(int a, Object b, SQLType c) throws SQLException {
    real.updateObject(a, b, c);
  }

  @Override
  public void updateObject(String a, Object b, SQLType c) throws SQLException {
    real.updateObject(a, b, c);
  }

  @Override
  public void insertRow() throws SQLException {
    real.insertRow();
  }

  @Override
  public void updateRow() throws SQLException {
    real.updateRow();
  }

  @Override
  public void deleteRow() throws SQLException {
    real.deleteRow();
  }

  @Override
  public void refreshRow() throws SQLException {
    real.refreshRow();
  }

  @Override
  public void cancelRowUpdates() throws SQLException {
    real.cancelRowUpdates();
  }

  @Override
  public void moveToInsertRow() throws SQLException {
    real.moveToInsertRow();
  }

  @Override
  public void moveToCurrentRow() throws SQLException {
    real.moveToCurrentRow();
  }

  @Override
  public Ref getRef(int a) throws SQLException {
    return real.getRef(a);
  }

  @Override
  public Ref getRef(String a) throws SQLException {
    return real.getRef(a);
  }

  @Override
  public Blob getBlob(int a) throws SQLException {
    return real.getBlob(a);
  }

  @Override
  public Blob getBlob(String a) throws SQLException {
    return real.getBlob(a);
  }

  @Override
  public Clob getClob(int a) throws SQLException {
    return real.getClob(a);
  }

  @Override
  public Clob getClob(String a) throws SQLException {
    return real.getClob(a);
  }

  @Override
  public Array getArray(int a) throws SQLException {
    return real.getArray(a);
  }

  @Override
  public Array getArray(String a) throws SQLException {
    return real.getArray(a);
  }

  @Override
  public URL getURL(int a) throws SQLException {
    return real.getURL(a);
  }

  @Override
  public URL getURL(String a) throws SQLException {
    return real.getURL(a);
  }

  @Override
  public void updateRef(int a, Ref b) throws SQLException {
    real.updateRef(a, b);
  }

  @Override
  public void updateRef(String a, Ref b) throws SQLException {
    real.updateRef(a, b);
  }

  @Override
  public void updateBlob(int a, Blob b) throws SQLException {
    real.updateBlob(a, b);
  }

  @Override
  public void updateBlob(String a, Blob b) throws SQLException {
    real.updateBlob(a, b);
  }

  @Override
  public void updateBlob(int a, InputStream b, long c) throws SQLException {
    real.updateBlob(a, b, c);
  }

  @Override
  public void updateBlob(String a, InputStream b, long c) throws SQLException {
    real.updateBlob(a, b, c);
  }

  @Override
  public void updateBlob(int a, InputStream b) throws SQLException {
    real.updateBlob(a, b);
  }

  @Override
  public void updateBlob(String a, InputStream b) throws SQLException {
    real.updateBlob(a, b);
  }

  @Override
  public void updateClob(int a, Clob b) throws SQLException {
    real.updateClob(a, b);
  }

  @Override
  public void updateClob(String a, Clob b) throws SQLException {
    real.updateClob(a, b);
  }

  @Override
  public void updateClob(int a, Reader b, long c) throws SQLException {
    real.updateClob(a, b, c);
  }

  @Override
  public void updateClob(String a, Reader b, long c) throws SQLException {
    real.updateClob(a, b, c);
  }

  @Override
  public void updateClob(int a, Reader b) throws SQLException {
    real.updateClob(a, b);
  }

  @Override
  public void updateClob(String a, Reader b) throws SQLException {
    real.updateClob(a, b);
  }

  @Override
  public void updateArray(int a, Array b) throws SQLException {
    real.updateArray(a, b);
  }

  @Override
  public void updateArray(String a, Array b) throws SQLException {
    real.updateArray(a, b);
  }

  @Override
  public RowId getRowId(int a) throws SQLException {
    return real.getRowId(a);
  }

  @Override
  public RowId getRowId(String a) throws SQLException {
    return real.getRowId(a);
  }

  @Override
  public void updateRowId(int a, RowId b) throws SQLException {
    real.updateRowId(a, b);
  }

  @Override
  public void updateRowId(String a, RowId b) throws SQLException {
    real.updateRowId(a, b);
  }

  @Override
  public int getHoldability() throws SQLException {
    return real.getHoldability();
  }

  @Override
  public boolean isClosed() throws SQLException {
    return real.isClosed();
  }

  @Override
  public void updateNString(int a, String b) throws SQLException {
    real.updateNString(a, b);
  }

  @Override
  public void updateNString(String a, String b) throws SQLException {
    real.updateNString(a, b);
  }

  @Override
  public void updateNClob(int a, NClob b) throws SQLException {
    real.updateNClob(a, b);
  }

  @Override
  public void updateNClob(String a, NClob b) throws SQLException {
    real.updateNClob(a, b);
  }

  @Override
  public void updateNClob(int a, Reader b, long c) throws SQLException {
    real.updateNClob(a, b, c);
  }

  @Override
  public void updateNClob(String a, Reader b, long c) throws SQLException {
    real.updateNClob(a, b, c);
  }

  @Override
  public void updateNClob(int a, Reader b) throws SQLException {
    real.updateNClob(a, b);
  }

  @Override
  public void updateNClob(String a, Reader b) throws SQLException {
    real.updateNClob(a, b);
  }

  @Override
  public NClob getNClob(int a) throws SQLException {
    return real.getNClob(a);
  }

  @Override
  public NClob getNClob(String a) throws SQLException {
    return real.getNClob(a);
  }

  @Override
  public SQLXML getSQLXML(int a) throws SQLException {
    return real.getSQLXML(a);
  }

  @Override
  public SQLXML getSQLXML(String a) throws SQLException {
    return real.getSQLXML(a);
  }

  @Override
  public void updateSQLXML(int a, SQLXML b) throws SQLException {
    real.updateSQLXML(a, b);
  }

  @Override
  public void updateSQLXML(String a, SQLXML b) throws SQLException {
    real.updateSQLXML(a, b);
  }

  @Override
  public String getNString(int a) throws SQLException {
    return real.getNString(a);
  }

  @Override
  public String getNString(String a) throws SQLException {
    return real.getNString(a);
  }

  @Override
  public Reader getNCharacterStream(int a) throws SQLException {
    return real.getNCharacterStream(a);
  }

  @Override
  public Reader getNCharacterStream(String a) throws SQLException {
    return real.getNCharacterStream(a);
  }

  @Override
  public void updateNCharacterStream(int a, Reader b, long c) throws SQLException {
    real.updateNCharacterStream(a, b, c);
  }

  @Override
  public void updateNCharacterStream(String a, Reader b, long c) throws SQLException {
    real.updateNCharacterStream(a, b, c);
  }

  @Override
  public void updateNCharacterStream(int a, Reader b) throws SQLException {
    real.updateNCharacterStream(a, b);
  }

  @Override
  public void updateNCharacterStream(String a, Reader b) throws SQLException {
    real.updateNCharacterStream(a, b);
  }
}
