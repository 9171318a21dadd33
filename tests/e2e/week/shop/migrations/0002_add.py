from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("shop", "0001_initial")]
    operations = [
        migrations.AddField("Coupon", "note", models.CharField(max_length=20, null=True, unique=True)),
        migrations.AddIndex("Coupon", models.Index(fields=["amount"], name="by_amount")),
        migrations.AlterUniqueTogether("Coupon", {("amount", "note")}),
    ]
