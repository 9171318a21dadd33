class Drop < ActiveRecord::Migration[6.1]
  def change
    remove_index :shop_coupon, :path
    remove_column :shop_coupon, :path
    remove_column :shop_coupon, :stock
  end
end
